class UserError(Exception):
    """A fault that the user can mend. Its message names the cause and the next step, and shows without a traceback."""
