"""Ways to put the one loop to work. A mode iterates over tasks or child runs, and never over turns."""
