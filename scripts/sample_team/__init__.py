"""The source of the sample team: a screenplay, its golden labels, and a player for each agent."""
