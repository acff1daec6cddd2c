import random
import shlex

import pytest

from memory_pipeline.text.shell import commands


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("make test 2>&1 | tail -5 && echo 'a; b'", [["make", "test"], ["tail", "-5"], ["echo", "a; b"]]),
        ("CI=1 timeout 30s env -i A=b pytest -q", [["pytest", "-q"]]),
        ("""/bin/zsh -lc 'rg "x y" src; ls'""", [["rg", "x y", "src"], ["ls"]]),
        ("# it's a note\nls \\\n  -l # another", [["ls", "-l"]]),
        ("for f in a b; do wc $f; done", [["wc", "$f"]]),
        ("echo $(git log | head -1) done", [["echo", "$(git log | head -1)", "done"]]),
        ("diff <(sort a) b", [["diff", "<(sort a)", "b"]]),
        ('grep "" "unclosed', [["grep", "", "unclosed"]]),
        ("type src\\app.py\r\ndir\r\n", [["type", "src\\app.py"], ["dir"]]),
        ("", []),
    ],
)
def test_words(line, expected):
    assert [command.words for command in commands(line)] == expected


def test_folders_pipes_and_environment():
    first, second, third = commands("cd web && cd src && A=1 npm test | tee log; bash -c 'cd /srv && ls'")
    assert (first.folder, first.env, first.piped) == ("web/src", ["A=1"], False)
    assert second.piped
    assert third.folder == "/srv"


def test_a_here_document_is_not_read_as_commands():
    write, after = commands("cat > notes.md <<'EOF' 2>/dev/null\nrm -rf it's\nEOF\nls")
    assert (write.words, write.writes, write.stdin) == (["cat"], ["notes.md"], "rm -rf it's")
    assert after.words == ["ls"]


def test_a_message_quoted_through_cat_is_one_word():
    commit, push = commands('git commit -m "$(cat <<\'EOF\'\nFix "it" :)\n\nWhy\nEOF\n)" && git push')
    assert commit.words == ["git", "commit", "-m", 'Fix "it" :)\n\nWhy']
    assert push.words == ["git", "push"]


def test_quoted_words_come_back_unchanged():
    chance = random.Random(1)
    for _ in range(500):
        words = ["run", *("".join(chance.choices("a é'\"\\$()|&;<>#\n2", k=chance.randrange(6))) for _ in range(3))]
        assert [command.words for command in commands(shlex.join(words))] == [words]


def test_any_text_is_accepted():
    chance = random.Random(2)
    pieces = [*"a '\"\\()|&;<>#\n", "$(", "<<", "bash -c ", "cd "]
    lines = ["".join(chance.choices(pieces, k=30)) for _ in range(2000)]
    for line in [*lines, "$(" * 5000, '"$(' * 5000]:
        assert all(command.words for command in commands(line))
