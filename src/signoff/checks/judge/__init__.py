"""Asks a model whether the work does what the protocol's words ask."""
