"""The tests, in folders that mirror the package. Those at this level span all of it."""
