"""Shares this user's sessions with the team, and the team's proposals with its reviewers."""
