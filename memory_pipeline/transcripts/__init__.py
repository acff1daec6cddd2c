"""Reads transcripts into one model of a session."""
