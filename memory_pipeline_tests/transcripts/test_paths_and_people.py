import pytest

from memory_pipeline.transcripts.recording.shell_files import files_named
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import commit, git
from memory_pipeline_tests.transcripts import samples

RECORDED = [
    ("/Users/ada/my shop.é", "/Users/ada/my shop.é/app/cart.py", ["app/cart.py"]),
    ("C:\\Users\\ada\\shop", "c:\\Users\\ada\\shop\\app\\cart.py", ["app/cart.py"]),
    ("C:\\Users\\ada\\shop", "/c/Users/ada/shop/app/new.py", ["app/new.py"]),
    ("/home/ada/shop/app", "cart.py", ["app/cart.py"]),
    ("/home/ada/shop/app", "missing.py", ["app/missing.py"]),
    ("/home/ada/shop/app", "../README.md", ["README.md"]),
    ("/home/ada/shop", "~/shop/app/../README.md", ["README.md"]),
    ("/home/ada/shop/.claude/worktrees/fix", "app/new.py", ["app/new.py"]),
    ("/home/ada/shop/.claude/worktrees/fix", "/home/ada/shop/app/new.py", ["app/new.py"]),
    ("/home/ada/shop/.worktrees/ada/fix", "app/cart.py", ["app/cart.py"]),
    ("/home/ada/shop/.worktrees/ada/fix", "new.py", ["new.py"]),
    ("/home/ada/shop", "/home/ada/shop/.worktrees/ada/fix/app/new.py", ["app/new.py"]),
    ("/home/ada/shop", "/home/ada/shop-two/app/api/tax.py", ["app/api/tax.py"]),
    ("/home/ada/src", "/home/ada/src/shop/app/cart.py", ["app/cart.py"]),
    ("/home/ada/shop", "/home/ada/shop/old/README.md", ["old/README.md"]),
    ("/home/ada/shop", "/home/ada/blog/README.md", []),
    ("/home/ada/shop", "/home/ada/.claude/plans/plan.md", []),
    ("/home/ada/shop", "../../../etc/hosts", []),
]


def test_paths_become_repository_relative(reader):
    commit(reader.project.root, {"app/cart.py": "", "app/api/tax.py": ""})
    reader.run(
        *(
            ClaudeSession(f"s{number:02}", cwd=cwd).tool("Read", {"file_path": path})
            for number, (cwd, path, _) in enumerate(RECORDED)
        )
    )
    found = [(cwd, path, paths) for (cwd, path, _), (paths,) in zip(RECORDED, reader.calls("paths"), strict=True)]
    assert found == RECORDED


@pytest.mark.parametrize("store", [".bare", ".git", "shop.git"])
def test_a_session_may_start_above_a_bare_repositorys_worktrees(reader, home, tmp_path, store):
    commit(reader.project.root, {"app/cart.py": "", "app/tax.py": ""})
    above = tmp_path / "shop"
    git(tmp_path, "clone", "-q", "--bare", reader.project.root, above / store)
    if store == ".bare":
        (above / ".git").write_text("gitdir: ./.bare\n")
    for name in ("trunk", "fix"):
        git(above / store, "worktree", "add", "-q", "--detach", above / name)
    reader.project = type(reader.project)(above / "trunk", reader.project.state)
    session = ClaudeSession(cwd=above).read("trunk/app/cart.py", "fix/app/tax.py", "fix/README.md")
    session.write("fix/new.py", "x").write("notes.md", "x").save(home / ".claude" / "projects" / "x")
    reader.run(sessions=[])
    assert reader.calls("paths") == [(["app/cart.py"],), (["app/tax.py"],), (["README.md"],), (["new.py"],), ([],)]


@pytest.mark.parametrize(
    ("command", "action", "paths"),
    [
        ("sed -n '1,80p' a.py && nl -ba b.py | sed -n 5p", "read", ["a.py", "b.py"]),
        ("cd app && head -n 5 a.py", "read", ["app/a.py"]),
        ("rg -n -g '*.py' 'def tax' app docs | head", "search", ["app", "docs"]),
        ("grep -A 3 -e tax a.py", "search", ["a.py"]),
        ("find app -name '*.py' | xargs grep tax", "search", ["app"]),
        ("cat a.py; make", "shell", ["a.py"]),
        ("sed -i s/a/b/ a.py", "shell", ["a.py"]),
        ("cat > a.py <<EOF\ncat b.py\nEOF", "shell", ["a.py"]),
        ("cat $FILE *.py", "read", []),
        ("pytest 2>&1 | tail -5", "shell", []),
    ],
)
def test_shell_commands_name_files(command, action, paths):
    assert files_named(command) == (action, paths)


def test_people_come_from_home_folders_with_aliases_merged(reader):
    header = {"type": "session", "format": "memory-pipeline/1", "person": "Ada Byron", "cwd": "/home/ab/shop"}
    reader.write(
        "exported", [header | {"session_id": "0"}, {"type": "message", "author": "human", "text": samples.RULE}]
    )
    folders = ["/home/ab/x", "/Users/ada.byron/x", "C:\\Users\\Lin\\x", "/home/lin/x", "/home/l2/x", "/srv/x"]
    sessions = [ClaudeSession(f"s{number}", cwd=cwd).human("hi") for number, cwd in enumerate(folders)]
    reader.run(*sessions, aliases=["l2=Lin"])
    people = reader.column("SELECT person FROM sessions ORDER BY session_id")
    assert people == ["Ada Byron"] * 3 + ["Lin"] * 3 + ["unknown"]
