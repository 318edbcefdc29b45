"""Finds a project's test command, and gets results by test out of whichever test runners a command starts.

To add a runner, write a module with a `Runner` (see base.py) and list it in registry.py.
"""
