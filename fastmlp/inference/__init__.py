"""Prediction with a fitted model, and its saved form. It needs neither scikit-learn nor SciPy."""
