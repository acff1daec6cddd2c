"""Words, sentences and vectors."""
