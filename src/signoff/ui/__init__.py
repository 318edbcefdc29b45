"""The command line and the dashboard.

They parse input, call the other packages and show what the log says. Nothing imports them.
"""
