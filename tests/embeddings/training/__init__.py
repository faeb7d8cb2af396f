"""The training of vectors: kernels, schedule, threads, ranks and checkpoints."""
