"""Tables of vectors and their queries."""
