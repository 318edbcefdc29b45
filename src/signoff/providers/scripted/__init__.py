"""A scripted model on loopback, for the demo and the tests. It drives the real engines, and thinks nothing."""
