"""Findings on instruction lines and approved memories."""
