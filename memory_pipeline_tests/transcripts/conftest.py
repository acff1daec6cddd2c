import json

import pytest

from memory_pipeline_tests.support import query, run_stages


class Reader:
    """Runs the `sessions` stage on a folder and looks at the result."""

    def __init__(self, project, folder):
        self.project, self.folder = project, folder

    def run(self, *sessions, **settings):
        for session in sessions:
            session.save(self.folder)
        return run_stages(self.project, "sessions", **{"sessions": [str(self.folder)]} | settings)["sessions"]

    def write(self, name, content):
        """`content` is bytes, text, or records for JSON Lines."""
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def rows(self, sql):
        return [tuple(row.values()) for row in query(self.project, sql)]

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]

    def said(self, author="human"):
        return self.rows(f"SELECT via, text FROM messages WHERE author = '{author}' ORDER BY session_id, position")

    def calls(self, columns="action, paths, failed"):
        return self.rows(f"SELECT {columns} FROM tool_calls ORDER BY session_id, position")

    def everything(self):
        """What must be the same however the transcripts arrived."""
        tables = ("SELECT * EXCLUDE (transcript) FROM sessions", "FROM messages", "FROM tool_calls")
        return [self.rows(f"{table} ORDER BY ALL") for table in tables]


@pytest.fixture
def reader(project, tmp_path):
    (tmp_path / "sessions").mkdir()
    return Reader(project, tmp_path / "sessions")


@pytest.fixture
def another_reader(project, tmp_path_factory):
    """Makes readers of the same repository, each with a state and a folder of its own."""

    def make():
        folder = tmp_path_factory.mktemp("other")
        return Reader(type(project)(project.root, folder / "state"), folder / "sessions")

    return make
