"""What a project declares and locks, and how risky that is."""
