"""From shards to lines: grouping, ranking, the ledger, health, applying and the report."""
