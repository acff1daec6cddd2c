"""A memory's life once it is proposed: decisions, health, drafts and instruction files."""
