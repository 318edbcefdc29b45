"""The Claude Code plugin. `files` is the plugin itself, as the marketplace serves it."""
