"""Installing into an agent, and checking the result."""
