import random
import subprocess
import sys

import pytest

from memory_pipeline.miners.pitfalls.signatures import faults, signatures

CLIPPY = "https://rust-lang.github.io/rust-clippy/master/index.html"


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("make lint", "[lint] api/a.go:3:2: Error return value is not checked (errcheck)", "lint:errcheck"),
        ("make lint", "a.go:3:2: G304: Potential file inclusion via variable (gosec)", "lint:gosec/G304"),
        ("ruff check .", "app/a.py:1:89: E501 Line too long (99 > 88)", "lint:E501"),
        ("ruff check .", "B904 Within an `except` clause, raise from err\n --> app/a.py:4:5", "lint:B904"),
        ("mypy .", "a.py:4: error: Function is missing a type annotation  [no-untyped-def]", "lint:no-untyped-def"),
        ("pylint app", "a.py:1:0: C0301: Line too long (101/100) (line-too-long)", "lint:line-too-long"),
        ("npm run lint", "/w/a.ts\n  \x1b[2m3:9\x1b[0m  error  Unexpected console  no-console\r\n", "lint:no-console"),
        ("biome check", "a.ts:1:1 lint/style/useConst ━━\n\n  × Use const.", "lint:lint/style/useConst"),
        ("tsc", "src/a.ts(1,19): error TS2835: Relative import paths need extensions.", "lint:TS2835"),
        ("rubocop", "a.rb:1:1: C: [Correctable] Style/GuardClause: Use a guard.", "lint:Style/GuardClause"),
        ("cargo clippy", f"error: no\n  = help: for further information visit {CLIPPY}#ptr_arg", "lint:ptr_arg"),
        ("swiftlint", "/w/A.swift:2:9: error: Force Cast Violation: Avoid it (force_cast)", "lint:force_cast"),
        (
            "mvn verify",
            "[ERROR] /w/A.java:7:1: Using '.*' should be avoided. [AvoidStarImport]",
            "lint:AvoidStarImport",
        ),
        ("git commit -m x", "✖   type may not be empty [type-empty]", "lint:type-empty"),
        ("git commit -m x", "fmt....Failed\n- hook id: ruff-format", "hook:ruff-format"),
        ("python a.py", "zsh:1: command not found: python", "tool:python"),
        ("pytest -q", "/bin/bash: line 1: pytest: command not found", "tool:pytest"),
        ("gradle test", "'gradle' is not recognized as an internal or external command,", "tool:gradle"),
        ("pytest", "E   ModuleNotFoundError: No module named 'httpx'", "module:httpx"),
        ("rspec", "LoadError:\n  cannot load such file -- rails_helper", "module:rails_helper"),
        ("npm run check", 'npm error Missing script: "check"', "task:npm check"),
        ("make fmt", "make: *** No rule to make target `fmt'.  Stop.", "task:make fmt"),
        ("./gradlew lint", "Task 'lint' not found in root project 'shop'.", "task:gradlew lint"),
        ("pytest --timeout=5", "pytest: error: unrecognized arguments: --timeout=5", "flag:pytest --timeout"),
        ("cargo test --quick", "error: unexpected argument '--quick' found", "flag:cargo test --quick"),
        ("cargo test", "Error: DATABASE_URL must be set", "variable:DATABASE_URL"),
        ("cat conf/app.yml", "cat: conf/app.yml: No such file or directory", "path:conf/app.yml"),
        ("git add out", "The following paths are ignored by one of your .gitignore files:\nout", "ignored:out"),
        ("git push", "Hook PreToolUse:Bash denied this tool", "blocked:git push"),
    ],
)
def test_a_fault_is_named(command, output, expected):
    assert signatures(command, output)[0] == expected


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("make test", "make: *** [test] Error 1"),
        ("pytest", "==== 1 failed, 3 passed in 0.2s ===="),
        ("cat lint.log", "a.go:3:2: Error return value is not checked (errcheck)"),
        ("biome check", "a.ts:1:1 lint/style/useConst ━━\n\n  ! Only a warning."),
        ("", "<tool_use_error>String to replace not found in file.</tool_use_error>"),
    ],
)
def test_output_that_states_no_error_of_the_command_has_no_signature(command, output):
    assert signatures(command, output) == []


def test_a_red_test_is_known_by_its_name_so_that_a_flaky_one_recurs():
    first, again, other = (f"FAILED tests/test_a.py::test_{name}\n1 failed" for name in ("tax", "tax", "cart"))
    assert signatures("pytest", first) == signatures("pytest -q", again) != signatures("pytest", other) != []


@pytest.mark.parametrize(
    ("output", "again"),
    [
        (
            "E   AssertionError: got 3\n1 failed",
            "E   AssertionError: got 4",
        ),
        ("error: request 9f3c2e1ab timed out", "Starting\nerror: request 77d0c41fe timed out"),
        ("fatal: cannot lock /home/ada/shop/db.lock", "fatal: cannot lock /Users/bo/work/db.lock"),
    ],
)
def test_any_other_error_is_known_by_its_line_less_what_varies(output, again):
    [signature] = signatures("make", output)
    assert signature.startswith("error:")
    assert signatures("make", again) == [signature]
    assert signatures("make", "error: the disk is full") != [signature]


def test_a_missing_file_also_matches_pitfalls_about_its_folders():
    found = signatures("", "File does not exist.", ["src/routes/a.py"])
    assert found == ["path:src/routes/a.py", "path:src/routes", "path:src"]


def test_every_quote_stands_in_the_output():
    chance = random.Random(3)
    pieces = ["a.go:1:2: ", "x (dupl)", "\n", " ", "error", ": command not found", "make", "'", "unknown flag: -x"]
    for _ in range(500):
        output = "".join(chance.choices(pieces, k=12))
        assert all(fault.line in output for fault in faults("make -x", output))


def test_hooks_can_import_it_cheaply():
    script = "import sys, memory_pipeline.miners.pitfalls.signatures; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"duckdb", "msgspec", "dataclasses", "subprocess"}.intersection(loaded)
