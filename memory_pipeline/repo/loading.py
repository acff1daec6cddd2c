"""Which instruction files each agent takes, by their names and folders. Hooks import this, so it loads little.

`instruction_files` applies it to a checkout. Agents are taken at their default settings, and files outside the
checkout are left out.
"""

from collections.abc import Container, Iterable


class Agent:
    def __init__(
        self,
        *choices: tuple[str, ...],
        mark: str,
        rules: tuple[str, str] | None = None,
        follows_imports: bool = True,
        follows_files: bool = True,
        chooses_once: bool = False,
    ) -> None:
        self.choices = choices
        """The names that it looks for in a folder. It takes the first group of which any is there."""
        self.mark = mark
        """The word in a path that says that the file was written for it."""
        self.rules = rules
        """The folder and the ending of its rule files, whose front matter says when they load."""
        self.follows_imports = follows_imports
        self.follows_files = follows_files
        """Whether working on a file loads the instructions of that file's folders."""
        self.chooses_once = chooses_once
        """Whether a group in one folder hides the later groups in all the others."""

    def takes(self, present: Container[str]) -> list[str]:
        """Which it loads of the names that are present in a folder."""
        return next((found for names in self.choices if (found := [name for name in names if name in present])), [])


CLAUDE_RULES, CURSOR_RULES, COPILOT_RULES = ".claude/rules", ".cursor/rules", ".github/instructions"
COPILOT_FILE = ".github/copilot-instructions.md"
USUAL_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")

CLAUDE = Agent(
    ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
    ("AGENTS.md", ".claude/AGENTS.md"),
    mark="claude",
    rules=(CLAUDE_RULES, ".md"),
    chooses_once=True,
)
CODEX = Agent(("AGENTS.override.md",), ("AGENTS.md",), mark="agents", follows_imports=False, follows_files=False)
GEMINI = Agent(("GEMINI.md",), mark="gemini")
CURSOR = Agent(("AGENTS.md", "CLAUDE.md", ".cursorrules"), mark="cursor", rules=(CURSOR_RULES, ".mdc"))
COPILOT = Agent(
    (*USUAL_FILES, ".claude/CLAUDE.md", COPILOT_FILE), mark=".github", rules=(COPILOT_RULES, ".instructions.md")
)
AGENTS = {"claude-code": CLAUDE, "codex": CODEX, "gemini": GEMINI, "cursor": CURSOR, "copilot": COPILOT}


def written_for(path: str) -> Agent | None:
    """The agent that the path names first. Others may read the file too."""
    named = [agent for agent in AGENTS.values() if agent.mark in path.lower()]
    return min(named, key=lambda agent: path.lower().index(agent.mark), default=None)


def share_a_reader(first: str, second: str) -> bool:
    """Whether two files are meant for one agent. Files for different agents repeat each other on purpose."""
    return (written_for(first) or first) == (written_for(second) or second)


def loaded_by_any(region: str, known: Iterable[tuple[str, str]]) -> set[str]:
    """The files that some agent may have for work in `region`. `known` pairs each file found with its region."""
    folders = folders_to(region)
    usual = {f"{folder}/{name}".removeprefix("/") for folder in folders for name in USUAL_FILES}
    return usual | {path for path, applies_to in known if applies_to in folders}


def folders_to(folder: str) -> list[str]:
    """From the repository's root, which is empty, down to `folder`."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:count]) for count in range(len(parts) + 1)]
