"""Checks each group against the repository as it is today, since the sessions behind it are months old."""
