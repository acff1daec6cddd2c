import os
import secrets
import socket
import subprocess
import sys
import time

import pytest

from memory_pipeline_tests.operations.sharing.team import Member
from memory_pipeline_tests.support import commit, git


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_", "BOTO_", "DASK_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def member(project, tmp_path):
    git(project.root, "commit", "-q", "--amend", "--no-edit", "--date=2020-01-01T00:00Z")  # Before any session.
    commit(project.root, {"app/cart.py": "TAX = 1\n", "app/web/page.py": "\n", "Makefile": "test:\n"})
    return lambda name: Member(tmp_path, project.root, name)


@pytest.fixture
def ada(member):
    return member("Ada")


@pytest.fixture
def bo(member):
    return member("Bo")


@pytest.fixture
def share(tmp_path):
    return tmp_path / "share"


@pytest.fixture
def closed_port():
    """A loopback port that this test holds and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    log = tmp_path_factory.mktemp("s3") / "log"
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", "0"]
    environment = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server:
        try:
            while "Press CTRL" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.05)
            yield log.read_text().partition("Running on ")[2].split()[0]
        finally:
            server.kill()


@pytest.fixture
def bucket(s3_endpoint, no_real_cloud, monkeypatch):
    """The URL of a new, empty bucket, with the environment pointing at its server."""
    import s3fs

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    name = f"team-{secrets.token_hex(4)}"
    s3fs.S3FileSystem(skip_instance_cache=True).mkdir(name)
    s3fs.S3FileSystem.clear_instance_cache()
    return f"s3://{name}"
