"""Takes a session, a person or a piece of text out of everything derived from it."""
