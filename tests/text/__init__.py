"""The tokenizer, corpora and vectorizers."""
