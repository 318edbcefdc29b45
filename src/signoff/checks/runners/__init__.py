"""Gets results by test out of whichever test runners a command starts."""
