"""Fits text models and taggers: terms, defaults, calibration and compression."""
