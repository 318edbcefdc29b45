"""Models that Signoff itself asks, such as the judge."""
