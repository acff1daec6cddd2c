"""Keeps parallel agents from undoing each other's work."""
