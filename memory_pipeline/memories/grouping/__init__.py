"""Finds the shards that say the same thing, and those that say the opposite."""
