"""The one model of the repository: git, its files, its tasks, names in text, and the instructions that agents load."""
