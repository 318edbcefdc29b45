"""A project's files: snapshots, a run's copy, merges, and the sandbox in which commands see them.

It runs git and starts processes, and it knows no log and no model. It may import `config` and `core`.
"""
