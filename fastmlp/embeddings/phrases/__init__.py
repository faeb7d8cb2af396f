"""Finding phrases such as ``new_york``, and joining them."""
