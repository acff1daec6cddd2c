"""What agents are given while they work: recall and the guard."""
