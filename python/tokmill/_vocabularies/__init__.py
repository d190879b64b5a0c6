"""The vocabularies and split patterns that we know by name or by hash."""
