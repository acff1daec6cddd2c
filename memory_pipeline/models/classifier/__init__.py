"""Small linear models that say which parts of a session are worth a closer look."""
