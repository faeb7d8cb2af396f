"""The files that hold only keys and their vectors."""
