"""The stateful Responses wire: one open socket, only the new items, and compaction by the provider."""
