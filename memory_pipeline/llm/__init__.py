"""Every model call: prompts, cache, cost and the exchange."""
