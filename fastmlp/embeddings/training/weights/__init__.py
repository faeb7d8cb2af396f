"""A model's words and matrices, and the copies of them that are trained."""
