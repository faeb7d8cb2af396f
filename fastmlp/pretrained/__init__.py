"""Opens and pools the vectors that ``embeddings=`` names."""
