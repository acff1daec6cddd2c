"""Advice on commands: wrong flags and task names, missing tools, modules and variables, hooks, and any other error."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename

from memory_pipeline.mining.checkout import Checkout
from memory_pipeline.mining.pitfalls.advice import Advice, Met, grouped, votes, witnesses
from memory_pipeline.mining.wording import is_plain, listed_as_code
from memory_pipeline.text.programs import head

_TASK_FILES = re.compile(r"(?i)(?:package\.json|makefile|justfile|rakefile|taskfile\.ya?ml|\.?mise\.toml)$")
_TASK_RUNNERS = re.compile(r"(?:(?:npm|pnpm|yarn|bun|mise) run|make|just) ([\w:-]+)$")
# What got one session past an error is not thereby something to tell every agent to do.
_UNSAFE = re.compile(
    r"(?:^|\s)(?:rm|curl|wget|ssh|scp|nc|kill|pkill|killall|chmod|chown|dd|eval|publish|deploy|drop|reset|prune|clean"
    r"|-f|--force\S*|--no-verify|--admin|--insecure|--break-system-packages|SKIP=\S*|HUSKY=\S*)(?:\s|$)"
)
_MAX_WORDS = 9


@dataclass(frozen=True)
class _Remedy:
    failed: str
    """The command that failed, as far as all who used this remedy wrote it alike."""
    advice: str
    agreeing: int


def advise_on_commands(evidence: Sequence[Met], checkout: Checkout) -> Iterator[Advice]:
    by_signature = grouped(evidence, lambda met: met.failure.signature)
    variables = sorted({met.subject for met in evidence if met.kind == "variable" and is_plain(met.subject)})
    variables_in_use = checkout.matches("|".join(variables)) if variables else ()
    for signature, failures in by_signature.items():
        kind, subject = failures[0].kind, failures[0].subject
        if kind != "error" and not all(map(is_plain, subject.split())):
            continue
        if kind == "variable" and subject not in variables_in_use:
            continue
        if kind == "task" and _defines_task(subject.split()[-1], checkout, everywhere=False):
            continue
        if worded := _word(kind, subject, failures, _agreed_remedy(failures, checkout)):
            yield Advice(signature, *worded, failures)


def _word(kind: str, subject: str, failures: list[Met], remedy: _Remedy | None) -> tuple[str, float] | None:
    """The line and its strength, or None if nothing useful can be said."""
    if kind == "blocked":  # Whatever got round the hook is the last thing to recommend.
        return f"A hook blocks `{subject}`: leave that step to the user.", 0.6
    usual = [name for name, _ in votes(failures, lambda met: [_name(met.failure.command)]) if _is_speakable(name)]
    if remedy is None:
        if kind == "flag":
            command, _, flag = subject.rpartition(" ")
            return f"`{command}` has no `{flag}` option: leave it out.", 0.45
        if kind == "variable" and usual:
            return f"{listed_as_code(usual[:1])} fails unless `{subject}` is set in the environment.", 0.7
        return None
    strength = 0.85 if remedy.agreeing > 1 else 0.55
    if kind == "flag":
        command, _, flag = subject.rpartition(" ")
        return f"`{command}` has no `{flag}` option: {remedy.advice}.", strength - 0.1
    if kind == "error":
        fails = "fails to compile" if failures[0].failure.file else "fails"
        settled = remedy.agreeing > 1 and remedy.agreeing * 2 >= witnesses(failures)
        return (f"If `{remedy.failed}` {fails}, {remedy.advice}.", 0.7) if settled else None
    problem = {
        "task": f"There is no `{_name(failures[-1].failure.command)}`:",
        "tool": f"If `{subject}` is not found,",
        "module": f"If the module `{subject}` cannot be found,",
        "variable": f"`{remedy.failed}` needs `{subject}` in the environment:",
        "hook": f"The `{subject}` hook rejects commits:",
    }[kind]
    return f"{problem} {remedy.advice}.", strength


def _agreed_remedy(failures: list[Met], checkout: Checkout) -> _Remedy | None:
    """What most sessions did that worked, unless most of them simply mended their own code."""
    mended = [met for met in failures if met.failure.remedy and _is_advisable(met, checkout)]
    if not mended or witnesses(met for met in failures if met.failure.resolution in ("edit", "retry")) > witnesses(
        mended
    ):
        return None
    agreeing = max(reversed(grouped(mended, _way).values()), key=witnesses)
    latest = agreeing[-1].failure
    if witnesses(agreeing) > 1:
        failed = _in_common([met.failure.command for met in agreeing])
        remedy = _in_common([met.failure.remedy for met in agreeing])
    elif _speaks_for_itself(agreeing[-1]):
        failed, remedy = (
            _name(latest.command),
            _in_common([latest.remedy]) if latest.resolution == "first" else _name(latest.remedy),
        )
    else:
        return None
    if agreeing[0].kind == "tool" and agreeing[0].subject in remedy.split()[1:] and latest.resolution == "instead":
        remedy = " ".join(remedy.split()[: remedy.split().index(agreeing[0].subject) + 1])
    if not _is_speakable(failed) or not _is_speakable(remedy):
        return None
    folder = latest.remedy_folder if latest.remedy_folder != latest.folder else ""
    place = f" in `{folder}/`" if folder else ""
    if latest.resolution == "first":
        return _Remedy(failed, f"run `{remedy}`{place} first", witnesses(agreeing))
    if _name(latest.remedy) == _name(latest.command) and not _way(agreeing[-1])[2]:
        return _Remedy(failed, f"run `{_name(latest.remedy)}`{place}", witnesses(agreeing)) if place else None
    return _Remedy(failed, f"use `{remedy}`{place}", witnesses(agreeing))


def _speaks_for_itself(met: Met) -> bool:
    """Whether one session's word is enough, because the remedy names the very thing that was missing."""
    missing = met.subject.split()[-1]
    return met.kind in ("tool", "task", "module") and any(missing in word for word in met.failure.remedy)


def _name(words: list[str]) -> str:
    return head(words[next((index for index, word in enumerate(words) if "=" not in word), 0) :])


def _way(met: Met) -> tuple[str, str, tuple[str, ...]]:
    """Equal for remedies that differ only in what they were run on."""
    failure = met.failure
    had = {word.partition("=")[0] for word in failure.command}
    added = {word.partition("=")[0] for word in failure.remedy if word.startswith("-") or "=" in word} - had
    changes_name = failure.resolution == "first" or _name(failure.remedy) != _name(failure.command)
    return failure.resolution, _name(failure.remedy), () if changes_name else tuple(sorted(added))


def _in_common(spellings: list[list[str]]) -> str:
    """The last of several commands, cut down to what all of them say."""
    shared = set.intersection(*({piece for word in words for piece in word.split("=")} for words in spellings))
    name = _name(spellings[-1]).split()
    kept: list[str] = []
    for previous, word in zip(["", *spellings[-1]], spellings[-1], strict=False):
        if word.isdigit() and not previous.startswith("-"):
            kept.append("<n>")
        elif basename(word) in name or set(word.split("=")) <= shared:
            kept.append(word)
        elif kept[-1:] == [previous] and previous.startswith("-") and "=" not in previous and word[:1] != "-":
            kept.pop()  # An option whose value varies.
    return " ".join(kept)


def _is_speakable(command: str) -> bool:
    words = command.split()
    return 0 < len(words) <= _MAX_WORDS and all(word in ("<n>", "/dev/null") or is_plain(word) for word in words)


def _is_advisable(met: Met, checkout: Checkout) -> bool:
    """Whether the remedy is harmless and what it names is still there."""
    failure = met.failure
    if _UNSAFE.search(" ".join(failure.remedy)) or failure.remedy_folder not in checkout.folders:
        return False
    if failure.remedy_folder and not is_plain(failure.remedy_folder):
        return False
    program = next((word for word in failure.remedy if "=" not in word), "")
    if program.startswith(("./", "scripts/", "bin/")) and "/." not in program and "node_modules" not in program:
        return checkout.holds(f"{failure.remedy_folder}/{program.removeprefix('./')}".lstrip("/"))
    task = _TASK_RUNNERS.match(_name(failure.remedy))
    return not task or _defines_task(task[1], checkout, everywhere=True)


def _defines_task(name: str, checkout: Checkout, everywhere: bool) -> bool:
    """Whether a task file, at the root or anywhere, has a task of this name."""
    definition = re.compile(rf"""(?m)^[ \t]*(?:\[tasks\.|task :)?["']?{re.escape(name)}["']?[ \t]*[:=\]]""")
    task_files = [path for path in checkout.files if _TASK_FILES.match(basename(path) if everywhere else path)]
    as_script = any(path.endswith(f"tasks/{name.replace(':', '/')}") for path in checkout.files)
    return as_script or any(definition.search(checkout.text(path)) for path in task_files)
