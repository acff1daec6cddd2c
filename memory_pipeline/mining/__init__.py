"""From sessions to shards, and from shards to ranked memories."""
