"""From sessions to shards: a folder or file for each miner."""
