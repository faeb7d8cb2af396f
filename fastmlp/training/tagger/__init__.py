"""The fitting and calibration of taggers."""
