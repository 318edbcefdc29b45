"""The protocol, events, state, `decide` and the ruling on a turn.

Nothing here does I/O, and it imports no other package of Signoff.
"""
