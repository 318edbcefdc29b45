"""Linters and security scanners, each an isolated tool. Other packages use `api` and `changes`."""
