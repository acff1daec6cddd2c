"""Turns found transcripts into redacted rows, in this process, on all cores or on a cluster."""
