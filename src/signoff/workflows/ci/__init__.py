"""`verify` for a pull request or a push, where GitHub Actions or pre-commit says what the change is."""
