"""opencode and Codex behind one interface."""
