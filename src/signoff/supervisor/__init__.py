"""One run from start to end: the loop, the agent's turn, checkpoints, the merge, undo and reports.

Only this package writes to the user's project. It may import `checks` and all below that.
"""
