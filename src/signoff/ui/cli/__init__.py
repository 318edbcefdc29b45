"""The command line. `commands.py` lists every command, and a command's module is imported only when it is used."""
