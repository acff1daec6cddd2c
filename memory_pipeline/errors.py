class UserError(Exception):
    """A fault that the user can mend. Its message names the cause and the next step, and shows without a traceback."""


def causes(error: BaseException) -> list[BaseException]:
    """`error` and those that led to it, outermost first."""
    found = [error]
    while (cause := found[-1].__cause__ or found[-1].__context__) and cause not in found:
        found.append(cause)
    return found
