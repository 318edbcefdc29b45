"""Works through a tracker's issues. Each is one run, on a copy."""
