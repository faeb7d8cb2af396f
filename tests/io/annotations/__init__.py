"""Tagged sentences and annotated spans."""
