"""Advice on commands: wrong flags and task names, missing tools, modules and variables, hooks, and any other error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memory_pipeline.miners.pitfalls.advice import Advice, Met, grouped, votes, witnesses
from memory_pipeline.miners.pitfalls.setup_advice import advise_on_setup
from memory_pipeline.miners.pitfalls.vetting import Vetter, in_common, is_speakable, name_of
from memory_pipeline.repo.checkout import Checkout


@dataclass(frozen=True)
class _Remedy:
    failed: str
    """The command that failed, as far as all who used this remedy wrote it alike."""
    advice: str
    agreeing: int


def advise_on_commands(evidence: Sequence[Met], checkout: Checkout) -> Iterator[Advice]:
    vetter = Vetter(checkout)
    by_signature = grouped(evidence, lambda met: met.failure.signature)
    for advice in advise_on_setup(evidence, vetter):
        for met in advice.evidence:
            by_signature.pop(met.failure.signature, None)
        yield advice
    variables = sorted({met.subject for met in evidence if met.kind == "variable"})
    variables_in_use = checkout.matches("|".join(variables)) if variables else ()
    for signature, failures in by_signature.items():
        kind, subject = failures[0].kind, failures[0].subject
        if kind != "error" and not is_speakable(subject):
            continue
        if kind == "variable" and subject not in variables_in_use:
            continue
        if kind == "task" and subject.split()[-1] in checkout.root_tasks:
            continue
        remedy = _agreed_remedy(failures, vetter)
        # Whatever got round a hook is the last thing to recommend.
        worded = _with_remedy(failures, remedy) if remedy and kind != "blocked" else _without_remedy(failures)
        if worded:
            yield Advice(signature, *worded, failures)


def _without_remedy(failures: list[Met]) -> tuple[str, float] | None:
    """The line and its strength, where the fault itself shows what to do."""
    kind, subject = failures[0].kind, failures[0].subject
    usual = votes(failures, lambda met: [name_of(met.failure.command)])[0][0]
    if kind == "blocked":
        return f"A hook blocks `{subject}`: leave that step to the user.", 0.6
    if kind == "flag":
        return f"{_no_such_option(subject)} leave it out.", 0.45
    if kind == "variable" and is_speakable(usual):
        return f"`{usual}` fails unless `{subject}` is set in the environment.", 0.7
    if kind == "hook" and witnesses(met for met in failures if met.failure.resolution == "retry") > 1:
        return f"The `{subject}` hook rewrites files and stops the commit: stage its changes and commit again.", 0.7
    return None


def _with_remedy(failures: list[Met], remedy: _Remedy) -> tuple[str, float] | None:
    kind, subject = failures[0].kind, failures[0].subject
    if kind == "error":
        fails = "fails to compile" if failures[0].failure.file else "fails"
        settled = remedy.agreeing * 2 >= witnesses(failures)
        return (f"If `{remedy.failed}` {fails}, {remedy.advice}.", 0.7) if settled else None
    problem = {
        "flag": _no_such_option(subject),
        "task": f"There is no `{remedy.failed}`:",
        "tool": f"If `{subject}` is not found,",
        "module": f"If the module `{subject}` cannot be found,",
        "variable": f"`{remedy.failed}` needs `{subject}` in the environment:",
        "hook": f"The `{subject}` hook rejects commits:",
    }[kind]
    return f"{problem} {remedy.advice}.", 0.8 if remedy.agreeing > 1 else 0.55


def _no_such_option(subject: str) -> str:
    command, _, flag = subject.rpartition(" ")
    return f"`{command}` has no `{flag}` option:"


def _agreed_remedy(failures: list[Met], vetter: Vetter) -> _Remedy | None:
    """What most sessions did that worked, unless most of them simply mended their own code or tried again."""
    mended = [met for met in failures if vetter.is_advisable(met.failure)]
    if not mended or witnesses(m for m in failures if m.failure.resolution in ("edit", "retry")) > witnesses(mended):
        return None
    agreeing = max(reversed(grouped(mended, _way).values()), key=witnesses)
    latest = agreeing[-1].failure
    if witnesses(agreeing) > 1:
        failed = in_common([met.failure.command for met in agreeing])
        remedy = in_common([met.failure.remedy for met in agreeing])
    elif _speaks_for_itself(agreeing[-1]):
        failed = name_of(latest.command)
        remedy = in_common([latest.remedy]) if latest.resolution == "first" else name_of(latest.remedy)
    else:
        return None
    moved = latest.remedy_folder != latest.folder
    place = (
        "" if not moved else f" in `{latest.remedy_folder}/`" if latest.remedy_folder else " from the repository root"
    )
    if latest.resolution == "first":
        advice = f"run `{remedy}`{place} first"
    elif name_of(latest.remedy) != name_of(latest.command) or _added_options(agreeing[-1]):
        advice = f"use `{remedy}`{place}"
    elif moved:
        remedy = name_of(latest.remedy)
        advice = f"run `{remedy}`{place}"
    else:
        return None
    return _Remedy(failed, advice, witnesses(agreeing)) if is_speakable(failed) and is_speakable(remedy) else None


def _speaks_for_itself(met: Met) -> bool:
    """Whether one session's word is enough, because the remedy names the very thing that was missing."""
    missing = met.subject.split()[-1]
    names_it = any(missing in word for word in met.failure.remedy if is_speakable(word) and " " not in word)
    return met.kind in ("tool", "task", "module") and names_it


def _added_options(met: Met) -> tuple[str, ...]:
    """The flags and variables that the remedy has and the failed command had not."""
    had = {word.partition("=")[0] for word in met.failure.command}
    has = {word.partition("=")[0] for word in met.failure.remedy if word.startswith("-") or "=" in word}
    return tuple(sorted(has - had))


def _way(met: Met) -> tuple[str, str, str, tuple[str, ...]]:
    """Equal for remedies that differ only in what they were run on."""
    failure = met.failure
    same_name = failure.resolution == "instead" and name_of(failure.remedy) == name_of(failure.command)
    return failure.resolution, name_of(failure.remedy), failure.remedy_folder, _added_options(met) if same_name else ()
