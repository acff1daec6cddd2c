import os
import time

import pytest

from memory_pipeline_tests.operations.sharing.team import RULE, files_holding
from memory_pipeline_tests.support import git

PRIVATE = "Quillfeather"
COMMANDS = [
    "cat > notes.md <<'EOF'\n{}\nEOF",
    "cat > notes.md <<'EOF'\n" + "filler\n" * 400 + "{}\nEOF",
    "echo {} >> notes.md",
    "printf '%s' {} | tee notes.md",
    "python -c \"open('a', 'w').write('{}')\"",
    "uv run python -c {}",
    "sed -i s/old/{}/ app/cart.py",
    "sed -i .bak s/old/{}/ app/cart.py",
    "perl -pi -e s/old/{}/ app/cart.py",
    "jq --arg name {} .a app/cart.py",
    "git apply <<EOF\n+{}\nEOF",
    "docker exec db echo {}",
    "bash -c 'echo {} > notes.md'",
    "tee notes.md <<< {}",
    "NAME={0} make test --name={0}",
    "Set-Content a.txt @'\nit's\n{}\n'@",
]
FAILURES = [
    ("cat .env .env.local", "NAME={}\ncat: .env.local: No such file or directory"),
    ("cat app.log; make test", "error: {0} cannot pay\nNo module named {0}"),
    ("source .env", ".env: line 2: {}: command not found"),
    ("bash .env", ".env: line 2: {}: command not found"),
    ("pytest", "    name = '{0}'\nE   AssertionError: {0}"),
    ("npx tsc", "app/a.ts(1,2): error TS2322: Type '\"{}\"' is not assignable."),
    ("python load.py", "ValueError: error in row {}"),
]
REPORTS = [
    "```py\n{}\n```",
    "- See:\n  ~~~\n  {}\n  ~~~",
    "````\n```\n{}\n```\n````",
    "```\n{}",
    "It has:\n\n    {}",
    "> {}",
    "12: {}",
    "NAME={}",
    'It sets `name = "{}"`.',
    "It ends in `return {} or none`.",
]


def test_no_file_contents_leave(ada, share):
    session = ada.session("ada-session").human(f"{RULE}\n```\n{PRIVATE}\n```")
    for command in COMMANDS:
        session.shell(command.format(PRIVATE))
    for command, output in FAILURES:
        session.shell(command, fails=output.format(PRIVATE))
    for report in REPORTS:
        session.agent(report.format(PRIVATE)).delegate("Look", report.format(PRIVATE))
    session.edit("app/cart.py", PRIVATE, fails=f"String to replace not found in file.\nString: {PRIVATE}")
    session.tool("mcp__files__write", {"content": PRIVATE, "skill": PRIVATE}, fails=f"error: {PRIVATE}")
    session.human(f"<system-reminder>{PRIVATE}</system-reminder>", isMeta=True).save(ada.transcripts)
    ada.cli("export", share, "--yes")
    lines = [line for file in share.iterdir() for line in file.read_text().splitlines()]
    assert files_holding(share, RULE) and [line for line in lines if PRIVATE in line] == []


def test_failures_and_remedies_reach_the_team(ada, bo, share):
    session = ada.session("ada-session").human("Test it")
    session.shell("pytest -q", fails="bash: pytest: command not found").shell("uv run pytest -q")
    session.shell("npm run tests", fails='npm error Missing script: "tests"').shell("npm run test")
    session.shell("ruff check app", fails="app/cart.py:3:1: F401 `os` imported but unused")
    session.save(ada.transcripts)
    ada.cli("export", share, "--yes")
    ada.mine(stages=())
    bo.mine(share, stages=())
    failures = "SELECT concat_ws(' ', signature, command, resolution, remedy) FROM failures ORDER BY position"
    assert bo.column(failures) == ada.column(failures) and len(bo.column(failures)) == 3


@pytest.mark.parametrize(("hours_idle", "files"), [(0, 0), (25, 1)])
def test_a_session_without_times_waits_from_its_files_last_write(ada, share, hours_idle, files):
    ada.cli("export", share, "--yes", "--save")
    share.mkdir(exist_ok=True)
    history = ada.project.root / ".aider.chat.history.md"
    history.write_text(f"# aider chat started at 2026-03-01 09:00:00\n\n#### {RULE}\n\nOk.\n")
    os.utime(history, (time.time() - hours_idle * 3600,) * 2)
    ada.mine()
    assert len(files_holding(share, RULE)) == files


def test_a_pull_request_holds_nothing_personal_and_no_lone_quotation(ada, tmp_path):
    repeated = {
        "Ingrid": "Never assign reviews to Ingrid, always pick another reviewer.",
        "Deepak": "Never merge the release branch until Deepak signs it off.",
        "tomasz": "Always ask tomasz before you touch the billing tables.",
        "chemo": "Never page the designer about icons, they are having chemo.",
        "roe@": "Never send test emails to jane.roe@example.org, always use the test inbox.",
        "Tr0ub": "Always open the staging console with Tr0ub4dor3zzz when you run the smoke tests.",
        "555": "Always call 020 555 0134 before you restart the warehouse scanner.",
    }
    for number, line in enumerate([RULE, *repeated.values()] * 2):
        ada.says(f"session-{number}", line, day=number)
    ada.says("lone", "Never use floats for money in this codebase, always use integer cents.", day=20)
    ada.mine(stages=())
    assert len(ada.json("list", "--status", "proposed")) > 6
    done = ada.cli("propose", "--description", tmp_path / "description.md")
    git(ada.project.root, "add", "--all")
    public = git(ada.project.root, "diff", "--cached") + (tmp_path / "description.md").read_text() + done.output
    assert RULE in public and "memory-pipeline review" in done.stderr
    assert [word for word in (*repeated, "floats") if word in public] == []
