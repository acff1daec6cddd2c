"""A file's recent commits as changes: those that this checkout has, and those on branches that it is behind.

Asking git costs more than the rest of the gate, so the answer is cached until a branch moves. Reading a file, which
agents do before they edit it, fills the cache.
"""

import json

from memory_pipeline.guard import checkout
from memory_pipeline.guard import log as shared_log
from memory_pipeline.guard.entries import COMMIT, Change, decode_hunks, encode_hunks
from memory_pipeline.guard.lines import text_difference
from memory_pipeline.guard.visit import Visit

_MOST_COMMITS = 40

_Row = tuple[float, str, str, str, str, str, bool, bool]


def recent_commits(visit: Visit, path: str) -> list[Change]:
    """Oldest first."""
    key, stamp = f"history:{visit.root}:{path}", f"{visit.recent_days} {checkout.refs_stamp(visit.root)}"
    rows = shared_log.cached(visit.log, key, stamp)
    if rows is None:
        rows = json.dumps(_ask_git(visit, path, stamp))
        shared_log.cache(visit.log, key, stamp, rows)
    found = []
    for at, hunks, *rest in json.loads(rows):
        if at >= visit.recent_since:
            new = Change(COMMIT, at, path, decode_hunks(hunks))
            new.commit_id, new.branch, new.agent, new.request, new.is_ahead, new.is_by_user = rest
            found.append(new)
    return found


def _ask_git(visit: Visit, path: str, stamp: str) -> list[_Row]:
    from memory_pipeline.git import git
    from memory_pipeline.guard.patches import read_blobs

    if not checkout.head(visit.root)[1]:
        return []
    user, refs = _surroundings(visit, stamp)
    options = ["--no-merges", f"--max-age={int(visit.recent_since)}", f"--max-count={_MOST_COMMITS}", "--source"]
    options += ["--raw", "--no-abbrev", "--no-renames", "--no-follow", "--no-color", "--no-show-signature"]
    fields = "--format=%x00%H%x00%ct%x00%S%x00%aN%x00%ae%x00%B%x00"
    listing = git(visit.root, "log", *options, fields, "HEAD", *refs, "--", f":(literal){path}", check=False)
    records = list(zip(*[iter(listing.split("\0")[1:])] * 7, strict=False))
    ahead = set(git(visit.root, "rev-list", options[1], *refs, "^HEAD", "--").split()) if refs and records else set()
    versions = {commit: raw.encode().split()[2:4] for commit, *_, raw in records if raw.strip()}
    blobs = read_blobs(visit.root, (blob for pair in versions.values() for blob in pair))
    rows = []
    for commit, time, ref, author, email, message, _ in reversed(records):
        texts = [blobs[blob] for blob in versions.get(commit, ())]
        if not texts or max(map(len, texts)) > checkout.MAX_FILE_BYTES or not (texts[0] or commit in ahead):
            continue
        hunks = encode_hunks(text_difference(*(checkout.as_text(text) or "" for text in texts)))
        branch = ref.removeprefix("refs/heads/").removeprefix("refs/remotes/") if commit in ahead else ""
        reason = " ".join(shared_log.redacted(message).split())[:600]
        rows.append((float(time), hunks, commit, branch, author, reason, commit in ahead, email.lower() == user))
    return rows


def _surroundings(visit: Visit, stamp: str) -> tuple[str, list[str]]:
    """The git user's address, and which are ahead of the trunk, the upstream and local branches built on HEAD."""
    from memory_pipeline.git import git

    key = f"surroundings:{visit.root}"
    known = shared_log.cached(visit.log, key, stamp)
    if known is None:
        listing = ("for-each-ref", "--no-merged=HEAD", "--format=%(refname)")
        upstream = git(visit.root, "rev-parse", "--symbolic-full-name", "@{upstream}", check=False).split()
        refs = git(visit.root, *listing, *checkout.TRUNK_REFS[::-1], *upstream).split()
        refs += git(
            visit.root, *listing, "--contains=HEAD", "--sort=-committerdate", "--count=50", "refs/heads"
        ).split()
        known = json.dumps([git(visit.root, "config", "user.email", check=False).lower(), list(dict.fromkeys(refs))])
        shared_log.cache(visit.log, key, stamp, known)
    user, refs = json.loads(known)
    return user, refs
