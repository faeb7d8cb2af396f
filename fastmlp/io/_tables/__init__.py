"""The one reader of tables, in every format, and the writer of answers."""
