"""Failures that recur, and the way that then worked. Hooks import `signatures`, so this file imports nothing."""
