"""The commands' flags, output and exit status."""
