"""The features that text models learn from."""
