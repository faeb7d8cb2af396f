"""The text models and the tagger: thin fronts for training and inference."""
