"""What the user asked for, and how protocol.md is read into that."""
