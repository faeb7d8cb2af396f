"""Small helpers that know nothing of models: checks, threads, memory and progress."""
