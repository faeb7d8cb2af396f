"""Tagged tokens and annotated spans, and the tokenizer that lines them up."""
