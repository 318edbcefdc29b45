"""Sign in with ChatGPT, under Signoff's own name. No other program's tokens are read."""
