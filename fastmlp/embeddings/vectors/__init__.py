"""Word vectors, apart from whatever trained them."""
