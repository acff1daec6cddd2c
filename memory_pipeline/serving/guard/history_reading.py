"""Asks git for what `history` caches."""

from memory_pipeline.repo import worktree as checkout
from memory_pipeline.repo.blobs import read_blobs
from memory_pipeline.repo.git import git, git_bytes
from memory_pipeline.serving.guard.entries import encode_hunks
from memory_pipeline.serving.guard.lines import text_difference
from memory_pipeline.serving.hook_log import redacted

_MOST_COMMITS = 1000
_MOST_PER_FILE = 40
_MOST_BRANCHES = 50
_PLAIN = ("--no-merges", "--no-renames", "--no-color", "--no-show-signature", "--no-relative")

Located = tuple[str, str]
"""A commit, and the branch that has it if this checkout does not."""


def commits_by_path(root: str, since: int) -> dict[str, list[Located]]:
    """Newest first."""
    if not checkout.head(root)[1]:
        return {}
    selections = [["HEAD"], [*refs, "^HEAD"]] if (refs := _refs_ahead(root)) else [["HEAD"]]
    limits = (f"--max-age={max(0, since)}", f"--max-count={_MOST_COMMITS}")
    found: dict[str, list[Located]] = {}
    for selection in reversed(selections):
        listing = git(root, "log", *_PLAIN, *limits, "--name-only", "-z", "--format=%x01%H %S", *selection, "--")
        for record in listing.split("\1")[1:]:
            header, _, names = record.partition("\0")
            commit, _, ref = header.partition(" ")
            branch = "" if ref == "HEAD" else ref.removeprefix("refs/heads/").removeprefix("refs/remotes/")
            for path in filter(None, names.removeprefix("\n").split("\0")):
                found.setdefault(path, []).append((commit, branch))
    return {path: commits[:_MOST_PER_FILE] for path, commits in found.items()}


def describe_commits(root: str, path: str, commits: list[Located]) -> list[tuple[int, str, str, str, str, str, bool]]:
    """Oldest first: the time, hunks, id, branch, author, message, and whether the author is the git user here."""
    branches, user = dict(commits), git(root, "config", "user.email", check=False).lower()
    options = ("--stdin", "--no-walk=unsorted", "--raw", "--no-abbrev", "--no-follow", *_PLAIN)
    fields = "--format=%x00%H%x00%ct%x00%aN%x00%ae%x00%B%x00"
    listing = git_bytes(root, "log", *options, fields, "--", f":(literal){path}", stdin="\n".join(branches).encode())
    records = list(zip(*[iter(listing.decode(errors="replace").split("\0")[1:])] * 6, strict=False))
    versions = {commit: raw.encode().split()[2:4] for commit, *_, raw in records if raw.strip()}
    blobs = read_blobs(root, (blob for pair in versions.values() for blob in pair))
    rows = []
    for commit, time, author, email, message, _ in reversed(records):
        texts = [blobs[blob] for blob in versions.get(commit, ())]
        # The commit that created a file does not own all of it, or no new file could be reworked.
        if texts and max(map(len, texts)) <= checkout.MAX_FILE_BYTES and (texts[0] or branches[commit]):
            hunks = encode_hunks(text_difference(*(checkout.as_text(text) or "" for text in texts)))
            reason = " ".join(redacted(message).split())[:600]
            rows.append((int(time), hunks, commit, branches[commit], author, reason, email.lower() == user))
    return rows


def _refs_ahead(root: str) -> list[str]:
    """Those that have commits which HEAD lacks: the trunk, the upstream, and local branches that build on HEAD."""
    listing = ("for-each-ref", "--no-merged=HEAD", "--format=%(refname)")
    upstream = git(root, "rev-parse", "--symbolic-full-name", "@{upstream}", check=False).split()
    newest = ("--sort=-committerdate", f"--count={_MOST_BRANCHES}")
    refs = git(root, *listing, *checkout.TRUNK_REFS, *upstream).split()
    return list(dict.fromkeys(refs + git(root, *listing, "--contains=HEAD", *newest, "refs/heads").split()))
