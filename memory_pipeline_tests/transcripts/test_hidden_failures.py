import pytest

from memory_pipeline_tests.transcripts import samples
from memory_pipeline_tests.transcripts.samples import codex_call, codex_line, codex_output

FAILED = [
    ("pytest -q 2>&1 | tail -3", "..F\n1 failed, 2 passed in 0.1s"),
    ("cargo build 2>&1 | tail -1", "error: could not compile `shop` due to 1 previous error; 2 warnings emitted"),
    ("./deploy.sh || true", "Connecting\nupload failed: the bucket is read-only"),
    ('make docs; echo "status=$?"', "building\nstatus=2"),
    ("(cd web && npm ci) | tail", "Unable to reach the mirror"),
    ("bash -c 'make seed | tail -1'", "psycopg.OperationalError: the port is closed"),
    ("make lint\ngit status", "app/cart.py:3:1: F401 unused import\nOn branch main"),
    ("gh release view v9 2>&1 | head", "release not found"),
    ("cat gone.txt | wc -l", "cat: gone.txt: No such file or directory\n0"),
    ("grep -P x a.py | head", "grep: invalid option -- P"),
]
WORKED = [
    ("pytest -q | tail -3", "12 passed, 0 failed in 0.1s"),
    ("pytest -s | tail", "ERROR the gateway is down (expected)\n3 passed in 0.1s"),
    ("cargo build 2>&1 | tail", "warning: unused variable\n --> src/a.rs:1:2\n    Finished dev"),
    ("grep -rh Error app | head", "ValueError: bad price\nError: no cart"),
    ("cat notes.md; echo", "setup.sh: make: command not found"),
    ("git fetch && git diff | head", "+    raise ValueError('failed')\n error: nothing"),
    ("make build; git log --oneline -1", "ab12cd3 Fix the failed upload"),
    ('make check; echo "== errors =="; echo "status=$?"', "== errors ==\nstatus=0"),
    ("./review.sh | tail -1", "The change is sound, and it handles the case in which an upload has failed halfway."),
    ("./migrate.sh", "Could not find a cache, so starting afresh"),
]


def run_commands(reader, *commands):
    records = [codex_line("session_meta", id="a", cwd=samples.CWD)]
    for number, (command, output) in enumerate(commands):
        records += codex_call(str(number), "exec_command", {"cmd": command}, codex_output("exited with code 0", output))
    reader.write("a", records)
    reader.run()
    return reader.rows(
        """SELECT argument, text FROM tool_calls c LEFT JOIN messages m ON m.message_id = result_message_id
           WHERE failed ORDER BY c.position"""
    )


def test_a_command_whose_status_is_hidden_is_judged_by_its_output(reader):
    assert run_commands(reader, *FAILED, *WORKED) == FAILED


@pytest.mark.parametrize(("ending", "failures"), [(" &", 1), ("", 0)])
def test_a_log_speaks_for_the_background_command_that_wrote_it(reader, ending, failures):
    command, log = f"make site > /tmp/site.log 2>&1{ending}", "Error: no theme"
    assert run_commands(reader, (command, ""), ("tail /tmp/site.log", log)) == [(command, log)] * failures
