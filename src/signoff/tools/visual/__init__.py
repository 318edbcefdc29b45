"""Takes screenshots of an app, and compares them with baselines."""
