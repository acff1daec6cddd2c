"""Tells what was decided about some code, what shipped, and what was tried."""
