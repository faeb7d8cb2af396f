"""The network engine and its kernels."""
