"""Prediction apart from fitting."""
