"""Signoff's folders, the user's settings and keys, and the templates of the prompts.

It reads and writes settings files and the keyring. It may import `core`.
"""
