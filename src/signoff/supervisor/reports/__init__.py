"""Views of a run's log: the JSON result, lines for a screen, the report files and the export."""
