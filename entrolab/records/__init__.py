"""Records: their schema, signature and migration, the store, and the results DataFrame."""
