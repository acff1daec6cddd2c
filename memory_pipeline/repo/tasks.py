"""The tasks that a repository defines for make, npm and the other runners."""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterable
from typing import Any

from memory_pipeline.repo.tree import Tree

_MAKE_DEFINE = re.compile(r"^(?:export +|override +)?define\b.*?(?:^endef\b|\Z)", re.MULTILINE | re.DOTALL)
_MAKE_RULE = re.compile(
    r"^(?!(?:ifn?eq|else|export|-?include|vpath)\s|\$\(\w+ )([^\s:=#][^:=#\n]*):++(?!=)", re.MULTILINE
)
_MAKE_SPECIAL = re.compile(r"\.[A-Z_]+")
_JUST_RECIPE = re.compile(
    r"""^(?:alias|mod\??) +([\w-]+)|^@?([\w-]++)(?:"[^"\n]*"|'[^'\n]*'|[^:"'#\n])*+:(?!=)""", re.MULTILINE
)
_RAKE_TASK = re.compile(r"""^[ \t]*task[ (]+[:"']?([\w:-]*\w)""", re.MULTILINE)
_MISE_SCRIPT = re.compile(r"(?:\A|/)\.?mise[-/]tasks/(.+?)(?:/_default)?(?:\.\w+)?\Z")
_OF_THE_ROOT = re.compile(r"[^/]+|(?:\.config/)?\.?mise(?:-tasks)?/.+|\.config/mise[^/]+")


def _make(source: str) -> set[str] | None:
    rules = _MAKE_RULE.findall(_MAKE_DEFINE.sub("", source.replace("\\\n", " ")))
    # A Makefile with no rule of its own takes them from elsewhere.
    return {target for rule in rules for target in rule.split() if not _MAKE_SPECIAL.fullmatch(target)} or None


def _just(source: str) -> set[str]:
    return {declared or recipe for declared, recipe in _JUST_RECIPE.findall(source)}


def _rake(source: str) -> set[str]:
    return set(_RAKE_TASK.findall(source))


def _taskfile(source: str) -> set[str]:
    import yaml  # Slow to load, and few repositories need it.

    try:
        # This loader builds only strings, lists and mappings, so a task named `on` or `1` keeps its name.
        return _with_aliases(_table(yaml.load(source, yaml.BaseLoader), "tasks"), "aliases")
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _mise(source: str) -> set[str]:
    return _with_aliases(_table(tomllib.loads(source), "tasks"), "alias")


def _npm(source: str) -> set[str]:
    """With the dependencies, whose programs npm's kin also run."""
    return _keys(json.loads(source), "scripts", "bin", "dependencies", "devDependencies", "optionalDependencies")


def _cargo(source: str) -> set[str]:
    """The package, which `-p` chooses."""
    name = _table(tomllib.loads(source), "package").get("name")
    return {name} if isinstance(name, str) else set()


def _python(source: str) -> set[str]:
    tables = ("project.scripts", "project.gui-scripts", "tool.poetry.scripts", "tool.pdm.scripts")
    return _keys(tomllib.loads(source), *tables)


# For each runner: how the paths of its files end, and what reads one.
_RUNNERS: dict[str, tuple[str, Callable[[str], set[str] | None]]] = {
    "make": (r"(?:GNU)?[Mm]akefile[.\w]*|[^/]*\.mk", _make),
    "just": (r"\.?[Jj]ustfile|[^/]*\.just", _just),
    "rake": (r"[Rr]akefile|[^/]*\.rake", _rake),
    "task": (r"[Tt]askfile[.\w]*\.ya?ml", _taskfile),
    "mise": (r"\.?mise(?:/config)?[.\w]*\.toml", _mise),
    "npm": (r"package\.json", _npm),
    "cargo": (r"Cargo\.toml", _cargo),
    "python": (r"pyproject\.toml", _python),
}

Reader = Callable[[list[str]], Iterable[str]]
"""Gives the text of each of these files, from the checkout or from a commit."""


def tasks_of(runner: str, tree: Tree, read: Reader) -> set[str] | None:
    """The runner's tasks in any folder; None when the files do not say. pnpm, yarn and bun have npm's."""
    ending, parse = _RUNNERS.get(runner, _RUNNERS["npm"])
    files = sorted(filter(re.compile(rf"(?:\A|/)(?:{ending})\Z").search, tree.files), key=lambda p: (p.count("/"), p))
    found: list[set[str] | None] = []
    for source in read(files):
        try:
            found.append(parse(source))
        except (ValueError, RecursionError):
            if not found:  # Deeper down it may be a template or a fixture. The main file hides what is defined.
                return None
    if runner == "mise":
        found += [{script[1].replace("/", ":")} for script in map(_MISE_SCRIPT.search, tree.files) if script]
    said = [tasks for tasks in found if tasks is not None]
    return set().union(*said) if said else None


def root_tasks(tree: Tree, read: Reader) -> set[str]:
    """The tasks that any runner finds from the root folder."""
    top = Tree(filter(_OF_THE_ROOT.fullmatch, tree.files))
    return {task for runner in _RUNNERS for task in tasks_of(runner, top, read) or ()}


def defines(tasks: Collection[str], runner: str, name: str) -> bool:
    """Whether `name` is one of the runner's tasks, or fits one that is a pattern, such as `run-%`."""
    # A Taskfile puts the name of an included file in front of its tasks.
    if name in tasks or (runner == "task" and name.rpartition(":")[2] in tasks):
        return True
    patterns = (re.match(r"([^%*$]+)[%*$]", task) for task in tasks)
    return any(pattern and name.startswith(pattern[1]) for pattern in patterns)


def _table(document: Any, dotted: str) -> dict[str, Any]:
    """Empty if there is none at that place, whatever else is."""
    for key in dotted.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _keys(document: Any, *tables: str) -> set[str]:
    return {key for table in tables for key in _table(document, table)}


def _with_aliases(tasks: dict[str, Any], field: str) -> set[str]:
    names = set(tasks)
    for task in tasks.values():
        aliases = task.get(field) if isinstance(task, dict) else None
        names.update(alias for alias in (aliases if isinstance(aliases, list) else [aliases]) if isinstance(alias, str))
    return names
