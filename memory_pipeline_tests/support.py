"""Drives the product as a user does."""

import json
import os
import subprocess
import sys

from memory_pipeline.settings import load_settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse

COMMAND = [sys.executable, "-m", "memory_pipeline"]


def git(root, *arguments, author="Ada", env=None):
    identity = ["-c", f"user.name={author}", "-c", f"user.email={author.lower()}@example.com"]
    done = subprocess.run(
        ["git", "-C", str(root), *identity, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(root, files, message="Change", author="Ada", date=None):
    """Writes `files` (None deletes one), commits everything and returns the hash."""
    for name, content in files.items():
        path = root / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    git(root, "add", "-A")
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date} if date else {}
    git(root, "commit", "-q", "--allow-empty", "-m", message, author=author, env=dates)
    return git(root, "rev-parse", "HEAD")


def cli(project, *arguments, expect=0, stdin=""):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=project.root,
        env=os.environ | project.environment,
        input=stdin,
        capture_output=True,
        text=True,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cli_json(project, *arguments, expect=0):
    return json.loads(cli(project, *arguments, "--json", expect=expect).stdout)


def run_stages(project, *names, **settings):
    """Runs the named assets, by default all, with their checks, and publishes. Returns their outcomes by name."""
    with warehouse.writing(project) as db:
        outcomes = run_assets(StageContext(project, load_settings(project, settings), db), names)
        warehouse.publish(project, db)
    return outcomes


def run_assets(*arguments, **options):
    """The product's runner. Dagster loads only for the tests that need it."""
    from memory_pipeline.defs import execution

    return execution.run_assets(*arguments, **options)


def query(project, sql, parameters=()):
    with warehouse.reading(project) as db:
        return db.records(sql, parameters)
