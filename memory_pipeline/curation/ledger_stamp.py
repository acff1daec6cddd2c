"""Tells cheaply whether the decisions served to agents may have changed. Hooks import this, so it loads only `os`."""

import os

from memory_pipeline.locations import common_git_dir

USUAL_DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")


def served_stamp(root: str, state: str) -> str:
    """Changes whenever the default branch moves or this user decides something."""
    git_folder = common_git_dir(root)
    try:
        with open(os.path.join(git_folder, "refs/remotes/origin/HEAD"), encoding="utf-8") as file:
            named = [file.read().strip().removeprefix("ref: refs/remotes/origin/")]
    except OSError:
        named = []
    refs = [f"refs/{side}/{name}" for name in (*named, *USUAL_DEFAULT_BRANCHES) for side in ("heads", "remotes/origin")]
    watched = [os.path.join(git_folder, name) for name in (*refs, "packed-refs", "reftable/tables.list")]
    own = os.path.join(state, "ledger")
    # The count tells two decisions apart on a file system whose clock is coarse.
    count = len(os.listdir(own)) if os.path.isdir(own) else 0
    return ":".join([*named, str(count), *map(_version, [*watched, own])])


def _version(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_ino:x}.{status.st_mtime_ns:x}"
