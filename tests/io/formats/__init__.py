"""Files of models and vectors."""
