"""The append-only log of every run, in SQLite or Postgres, and its migrations.

It touches the database and the state folder. It may import `workspace`, `config` and `core`.
"""
