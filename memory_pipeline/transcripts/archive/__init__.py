"""Stores the best copy of each session, and works out what follows from all sessions together."""
