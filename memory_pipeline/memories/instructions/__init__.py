"""Instruction files: finding them, reading them, and the marked block in them."""
