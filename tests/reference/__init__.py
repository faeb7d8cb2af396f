"""The reference implementations, against finite differences."""
