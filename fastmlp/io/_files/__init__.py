"""Finding, opening and replacing files."""
