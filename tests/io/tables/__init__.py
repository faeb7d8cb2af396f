"""Tables, and the labels in them."""
