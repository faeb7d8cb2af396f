"""Turns text into what a network looks up: n-grams, and windows of tokens."""
