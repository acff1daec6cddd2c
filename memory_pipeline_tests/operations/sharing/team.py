"""Made-up people, each with a home folder, a clone and a state of their own."""

import json
import os
from contextlib import contextmanager
from unittest import mock

from typer.testing import CliRunner

from memory_pipeline.cli.main import app
from memory_pipeline.errors import UserError
from memory_pipeline.operations.forgetting.withdrawals import before_run
from memory_pipeline.project import Project
from memory_pipeline.settings import load_settings
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import git, query, run_assets, run_stages

RULE = "Never edit a merged migration, always add a new one instead."


class Member:
    def __init__(self, folder, origin, name):
        self.home = folder / name.lower()
        self.home.mkdir()
        git(self.home, "clone", "-q", origin, "shop")
        self.project = Project(self.home / "shop", self.home / "state")
        git(self.project.root, "config", "user.name", name)
        self.transcripts = self.home / ".claude" / "projects" / "shop"

    def session(self, session_id, **options):
        return ClaudeSession(session_id, **{"cwd": self.project.root} | options)

    def says(self, session_id, *prompts, **options):
        session = self.session(session_id, **options)
        for prompt in prompts:
            session.human(prompt).agent("Understood.")
        session.save(self.transcripts)
        return session

    @contextmanager
    def at_home(self):
        home = {"HOME": str(self.home), "USERPROFILE": str(self.home)}
        with mock.patch.dict(os.environ, home | self.project.environment):
            yield

    def cli(self, *arguments):
        """The real command, in this process: starting one for each step would take most of these tests' time."""
        with self.at_home():
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def fails(self, *arguments):
        try:
            self.cli(*arguments)
        except UserError as error:
            return str(error)
        raise AssertionError("It did not fail.")

    def mine(self, *locations, stages=("repository", "sessions")):
        sessions = list(map(str, locations))
        with self.at_home():
            notes = before_run(self.project, load_settings(self.project, {"sessions": sessions}), run_assets)
            return notes, run_stages(self.project, *stages, sessions=sessions)

    def column(self, sql):
        return [next(iter(row.values())) for row in query(self.project, sql)]

    def session_ids(self):
        return self.column("SELECT session_id FROM sessions ORDER BY 1")


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def everything_read(project):
    tables = ("SELECT * EXCLUDE (transcript, person, revision) FROM sessions", "FROM messages", "FROM tool_calls")
    return [query(project, f"{table} ORDER BY ALL") for table in tables]
