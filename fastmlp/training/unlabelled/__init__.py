"""Learns from unlabelled texts too: guesses their answers, and checks that those help."""
