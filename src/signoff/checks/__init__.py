"""The review of a turn: `pipeline.py`, its stages, the test runners, syntax rules, scanners and the judge.

It runs commands in the sandbox, and never changes the work. It may import `providers` and all below that.
"""
