import os
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest

from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.operations.sharing.team import RULE, everything_read, files_holding
from memory_pipeline_tests.support import cli


def upload(url, content):
    system, path = fsspec.core.url_to_fs(url)
    system.pipe_file(path, content.encode())


def test_a_team_shares_through_a_bucket(ada, bo, bucket):
    session = ada.says("ada-session", RULE, "Ask Quillfeather first.")
    ada.cli("export", f"{bucket}/shop/ada/", "--yes")
    assert RULE in bo.cli("run", "--sessions", f"{bucket}/shop", "--save").stdout
    assert "Nothing has changed" in bo.cli("run").stdout

    session.human("One more thing.").save(ada.transcripts)
    assert len(ada.json("export", f"{bucket}/shop/ada", "--yes")) == 1
    ada.cli("forget", "--text", "Quillfeather")
    assert "Nothing has changed" not in bo.cli("run").stdout
    prompts = bo.column("SELECT text FROM messages WHERE author = 'human' ORDER BY position")
    assert prompts == [RULE, "Ask [forgotten] first.", "One more thing."]
    assert files_holding(bo.project.state, "Quillfeather") == []


def test_native_transcripts_read_the_same_from_any_url(member, bucket, tmp_path):
    session = ClaudeSession("one").human(RULE).read("app/cart.py").delegate("Find the tax", reads=["app/cart.py"])
    folder = tmp_path / "my transcripts"
    session.save(folder)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in folder.rglob("*.jsonl"):
            name = file.relative_to(folder).as_posix()
            archive.write(file, name)
            upload(f"{bucket}/raw/{name}", file.read_text())
    locations = [folder, folder.as_uri(), f"{bucket}/raw", f"zip://::{tmp_path / 'all.zip'}"]
    readers = [member(f"Reader{number}") for number in range(len(locations))]
    for reader, location in zip(readers, locations, strict=True):
        reader.mine(location)
        assert everything_read(reader.project) == everything_read(readers[0].project), location
    assert len(readers[0].session_ids()) == 2


def test_a_change_of_the_same_size_is_read(bo, bucket):
    for word in ("left", "west"):
        upload(f"{bucket}/one.jsonl", ClaudeSession("one").human(f"Turn {word}").text())
        bo.mine(f"{bucket}/one.jsonl")
        assert bo.column("SELECT text FROM messages") == [f"Turn {word}"]


def test_a_web_servers_listing_is_followed(bo, tmp_path):
    session = ClaudeSession("one")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for count in (1, 2):
            session.human(f"Step {count}").save(tmp_path / "site" / "shop")
            bo.mine(f"http://127.0.0.1:{server.server_port}/shop/")
            assert bo.column("SELECT count(*) FROM messages") == [count]
        server.shutdown()


def test_a_download_that_broke_off_is_tried_again(bo, bucket, monkeypatch):
    import s3fs

    for day in range(2):
        upload(f"{bucket}/{day}.jsonl", ClaudeSession(f"session-{day}", day=day).human(RULE).text())
    read = s3fs.S3File.read

    def unsteady(file, length=-1):
        if file.path.endswith("1.jsonl"):
            raise RuntimeError("the connection broke")
        return read(file, length)

    with monkeypatch.context() as patch:
        patch.setattr(s3fs.S3File, "read", unsteady)
        assert "the connection broke" in bo.cli("run", "--sessions", bucket).stdout
    bo.cli("run", "--sessions", bucket)
    assert len(bo.session_ids()) == 2


def test_a_missing_bucket_is_named_and_not_created(ada, bucket):
    ada.says("ada-session", RULE)
    for arguments in (["export", "--yes"], ["run", "--sessions"]):
        assert f"no such bucket or folder: {bucket}-x/shop" in ada.fails(*arguments, f"{bucket}-x/shop")
    assert "No transcripts" in ada.fails("run", "--sessions", f"{bucket}/empty")


def test_missing_credentials_are_named(project, bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "AWS_PROFILE" in cli(project, "run", "--sessions", bucket, expect=1).stderr


def test_a_server_that_is_down_is_named(project, bucket, closed_port, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    message = cli(project, "run", "--sessions", bucket, expect=1).stderr
    assert f"127.0.0.1:{closed_port}" in message and "your connection" in message


def test_a_missing_extra_or_protocol_is_named(ada, bucket):
    without = "import sys; sys.modules['s3fs'] = None; from memory_pipeline.cli.main import main; main()"
    command = [sys.executable, "-c", without, "run", "--sessions", bucket]
    done = subprocess.run(command, env=os.environ | ada.project.environment, capture_output=True, text=True)
    assert done.returncode == 1 and "`s3` extra" in done.stderr and "Traceback" not in done.stderr
    assert "Protocol not known" in ada.fails("run", "--sessions", "nonesuch://shop")


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:hunter2@team/shop",
        "s3://key:12/hunter2+x@team/shop",
        "zip://::s3://key:hunter2@team/all.zip",
        "http://hunter2@127.0.0.1:{port}/shop",
        "http://127.0.0.1:{port}/shop?signature=hunter2",
    ],
)
def test_credentials_in_a_url_are_neither_stored_nor_printed(ada, bucket, closed_port, url):
    url = url.format(port=closed_port)
    for arguments in (
        ["run", "--save", "--sessions"],
        ["run", "--save", "--scheduler"],
        ["settings", "sessions"],
        ["settings", "export_to"],
        ["export", "--yes", "--save"],
    ):
        message = ada.fails(*arguments, url)
        assert "no password" in message and "hunter2" not in message
    assert files_holding(ada.home, "hunter2") == []
