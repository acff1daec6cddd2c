"""Finds the approved memories that fit a moment."""
