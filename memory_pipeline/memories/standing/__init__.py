"""Where each mined memory stands against the ledger, the instruction files, later statements and the code."""

from memory_pipeline.memories.standing.settling import settle

__all__ = ["settle"]
