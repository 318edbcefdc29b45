"""Updating Signoff from the source that it came from, with the installer that put it here."""
