"""Finds transcripts, here and elsewhere, and says which of them belong to the repository."""
