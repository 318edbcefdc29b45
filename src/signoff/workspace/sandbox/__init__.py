"""Starts the programs that run an agent's code, confines them, and ends all that they leave behind."""
