"""Measures `guard scan`: planted stale rewrites found, real commits flagged, and time against `git log -p`.

    python benchmarks/guard_scan.py REPOSITORY... [--plants N] [--seed N] [--show] [--time]

A plant is a real commit, with its own work and message, that also takes back a change of the 14 days before it.
Plants are written to a scratch clone; the repositories are only read.
"""

import argparse
import difflib
import os
import random
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from memory_pipeline.repo.git import git, git_bytes
from memory_pipeline.serving.guard.generated import is_generated_path
from memory_pipeline.serving.guard.scan.silent_reverts import scan

DAYS = 14
SHAPES = (
    "stale copy",
    "file's change",
    "small fix",
    "pure addition",
    "pure deletion",
    "one hunk",
    "same file",
    "own other branch",
    "bad merge",
)


class Planter:
    def __init__(self, root, rng):
        self.root, self.rng = root, rng
        self.stream, self.plants = [], []
        self.commits = {}
        for record in git(root, "log", "--format=%x01%H %ct %P%x00%an <%ae>%x00%B%x00", "--name-only").split("\1")[1:]:
            head, author, message, names = record.split("\0")
            commit, time, *parents = head.split()
            paths = [name for name in names.split("\n") if name and not is_generated_path(name)]
            self.commits[commit] = (int(time), parents, author, message, paths)
        self.ordinary = [commit for commit, facts in self.commits.items() if len(facts[1]) == 1 and facts[4]]
        self.trunk = set(git(root, "rev-list", "--first-parent", "HEAD").split())
        self.merges = [commit for commit, facts in self.commits.items() if len(facts[1]) == 2]

    def lines(self, commit, path):
        content = git_bytes(self.root, "cat-file", "blob", f"{commit}:{path}", check=False)
        return [] if b"\0" in content or len(content) > 100_000 else content.splitlines(keepends=True)

    def plant(self, shape):
        """Tries once; most picks do not have the shape."""
        carriers = self.merges if shape == "bad merge" else self.ordinary
        carrier = self.rng.choice(carriers)
        time, parents, author, message, carried = self.commits[carrier]
        if shape == "own other branch" and parents[0] not in self.trunk:
            return False  # Only a plant that forks from the trunk is on a branch of its own.
        side = self.rng.sample(parents, len(parents))
        among = git(
            self.root,
            "rev-list",
            "--no-merges",
            f"--max-age={time - DAYS * 86400}",
            side[0],
            *[f"^{p}" for p in side[1:]],
        ).split()
        options = [(c, path) for c in among if len(self.commits[c][1]) == 1 for path in self.commits[c][4]]
        options = [(c, path) for c, path in options if (path in carried) == (shape == "same file")]
        if not options:
            return False
        victim = self.rng.choice(sorted({commit for commit, _ in options}))
        path = self.rng.choice([path for commit, path in options if commit == victim])
        stale = self.stale(shape, victim, path, carrier)
        if stale is None:
            return False
        if shape == "own other branch":
            author = self.commits[victim][2]
        elif shape != "bad merge":
            author = "Stale Agent <stale@example.com>"
        self.write(carrier, author, path, stale, own_branch=shape == "own other branch")
        self.plants.append((shape, victim, path, message.partition("\n")[0]))
        return True

    def stale(self, shape, victim, path, carrier):
        """The carrier's file with the victim's change, or one hunk of it, taken back."""
        old, new, now = self.lines(f"{victim}^", path), self.lines(victim, path), self.lines(carrier, path)
        if not (old and new and now):
            return None
        hunks = [code for code in difflib.SequenceMatcher(None, old, new, False).get_opcodes() if code[0] != "equal"]
        if shape == "one hunk":
            hunks = [self.rng.choice(hunks)] if len(hunks) > 1 else []
        went = [line for _, start, end, _, _ in hunks for line in old[start:end]]
        came = [line for _, _, _, start, end in hunks for line in new[start:end]]
        wanted = {
            "small fix": 0 < len(went) <= 2 and 0 < len(came) <= 2,
            "pure addition": not went,
            "pure deletion": not came,
        }
        # Moved and reformatted lines are no change to take back.
        if not wanted.get(shape, True) or sorted(map(letters, went)) == sorted(map(letters, came)):
            return None
        if letters(b"".join(went)) == letters(b"".join(came)):
            return None
        text = b"".join(now)
        for _, old_start, old_end, start, end in reversed(hunks):
            above, below = b"".join(new[max(0, start - 1) : start]), b"".join(new[end : end + 1])
            fixed = above + b"".join(new[start:end]) + below
            if text.count(fixed) != 1:
                return None
            text = text.replace(fixed, above + b"".join(old[old_start:old_end]) + below)
        return b"".join(old) if shape == "stale copy" else text

    def write(self, carrier, author, path, content, own_branch):
        time, parents, _, message, _ = self.commits[carrier]
        tree = git(self.root, "rev-parse", f"{carrier}^{{tree}}")
        if own_branch:
            message = message.replace("(#", "(")
        header = f"commit refs/plants/{len(self.plants)}\ncommitter {author} {time} +0000\n"
        lineage = "".join(f"{verb} {parent}\n" for verb, parent in zip(("from", "merge"), parents, strict=False))
        self.stream += [
            f'{header}data {len(message.encode())}\n{message}\n{lineage}M 040000 {tree} ""\n'.encode(),
            f"M 100644 inline {path}\ndata {len(content)}\n".encode() + content + b"\n",
        ]


def letters(text):
    return bytes(byte for byte in text if chr(byte).isalnum() or byte > 127 or byte in b"<>=!&|+")


def planted(repository, count, seed, show):
    with tempfile.TemporaryDirectory() as scratch:
        git(scratch, "clone", "-q", "--shared", "--no-checkout", str(repository), ".")
        planter = Planter(scratch, random.Random(seed))
        for shape in SHAPES:
            wanted = len(planter.plants) + count
            for _ in range(count * 12):
                if len(planter.plants) < wanted:
                    planter.plant(shape)
        git_bytes(scratch, "fast-import", "--quiet", stdin=b"".join(planter.stream))
        tips = git(scratch, "rev-parse", *(f"refs/plants/{n}" for n in range(len(planter.plants)))).split()
        findings = scan(Path(scratch), [*tips, "^HEAD"], DAYS).findings
    reported = {(finding.commit.id, finding.undoes.id, finding.file) for finding in findings}
    found, total = Counter(), Counter()
    for tip, (shape, victim, path, subject) in zip(tips, planter.plants, strict=True):
        total[shape] += 1
        found[shape] += (tip, victim, path) in reported
        if show and (tip, victim, path) not in reported:
            print(f"  missed {shape}: {victim[:8]} {path} under {subject!r}")
    return found, total


def cpu_seconds(command, repository):
    times = []
    for _ in range(5):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=repository, stdout=subprocess.DEVNULL, check=False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--plants", type=int, default=15, help="of each shape, in each repository")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="list flagged commits and missed plants")
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    found, total = Counter(), Counter()
    for repository in (path.resolve() for path in options.repositories):
        result = scan(repository, ["HEAD"], DAYS)
        flagged = {finding.commit.id: finding for finding in result.findings}
        print(f"{repository.name}: {len(flagged)} of {result.commits} flagged ({len(flagged) / result.commits:.1%})")
        for f in flagged.values() if options.show else ():
            print(f"  {f.commit.id[:8]} {f.commit.subject[:60]!r} undoes {f.undoes.id[:8]} in {f.file}")
        if options.plants:
            hits, plants = planted(repository, options.plants, options.seed, options.show)
            found, total = found + hits, total + plants
        if options.time:
            with tempfile.TemporaryDirectory() as state:
                os.environ["MEMORY_PIPELINE_STATE"] = state
                ours = cpu_seconds([sys.executable, "-m", "memory_pipeline", "guard", "scan"], repository)
            theirs = cpu_seconds(["git", "log", "-p", "-1000"], repository)
            print(f"  scan {ours:.2f} s CPU, git log -p {theirs:.2f} s: {ours / theirs:.1f} times")
    for shape in total:
        print(f"{shape}: {found[shape]} of {total[shape]}")
    if total:
        print(f"all: {found.total()} of {total.total()} ({found.total() / total.total():.1%})")


if __name__ == "__main__":
    main()
