"""Reads transcripts into one model of a session.

`ingest` drives the steps: `finding` lists sources, `reading` gives each to one of the `readers`, which reports to a
`recording`, and `archive` stores the rows. Text passes through `redaction` before it is kept.
"""
