"""The files and pickles that releases wrote."""
