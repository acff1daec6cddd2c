"""Advice where one cure covers many errors: a launcher such as `uv run`, or a step such as installing dependencies."""

from collections.abc import Iterator, Sequence

from memory_pipeline.miners.pitfalls.advice import Advice, Met, grouped, votes, witnesses
from memory_pipeline.miners.pitfalls.vetting import Vetter, is_speakable, name_of
from memory_pipeline.text.phrasing import is_plain, listed_as_code

_NAMED = 3
_LAUNCHER_WORDS = 5
_PROGRAM = "{}"


def advise_on_setup(evidence: Sequence[Met], vetter: Vetter) -> Iterator[Advice]:
    cured: dict[str, list[Met]] = {}
    relevant = (met for met in evidence if met.kind in ("tool", "module", "error"))
    for failures in grouped(relevant, lambda met: met.failure.signature).values():
        cures = votes(failures, lambda met: filter(None, [_cure(met)] if vetter.is_advisable(met.failure) else []))
        if cures and cures[0][1] * 3 >= witnesses(failures):
            cured.setdefault(cures[0][0], []).extend(failures)
    for cure, failures in cured.items():
        helped = [met for met in failures if _cure(met) == cure]
        settled = witnesses(helped) > 1
        if cure.startswith("launcher:"):
            text = _through_launcher(cure.removeprefix("launcher:"), helped)
        else:
            text = _after_step(cure.removeprefix("first:"), failures) if settled else None
        if text:
            yield Advice(cure, text, 0.85 if settled else 0.55, failures)


def _program(met: Met) -> str:
    return name_of(met.failure.command).partition(" ")[0]


def _cure(met: Met) -> str | None:
    """Equal for remedies that work the same way, whichever program or module they were for."""
    failure, program = met.failure, _program(met)
    if failure.resolution == "first" and met.kind != "error" and failure.remedy_folder in ("", failure.folder):
        step = name_of(failure.remedy)
        # These mean nothing without their argument.
        step = " ".join(failure.remedy) if " " not in step or step.endswith((" add", "pip install")) else step
        return f"first:{step}" if is_speakable(step) else None
    if failure.resolution == "instead" and program and name_of(failure.remedy).partition(" ")[0] != program:
        for end, word in enumerate(failure.remedy[:_LAUNCHER_WORDS], 1):
            folder, slash, name = word.rpartition("/")
            if name.startswith(program) and is_speakable(" ".join(failure.remedy[:end])):
                last = f"{folder}{slash}{_PROGRAM}{name.removeprefix(program)}"
                return "launcher:" + " ".join([*failure.remedy[: end - 1], last])
    return None


def _through_launcher(launcher: str, helped: list[Met]) -> str | None:
    programs = [program for program, _ in votes(helped, lambda met: [_program(met)]) if is_plain(program)][:_NAMED]
    if not programs:
        return None
    likewise = f"; likewise {listed_as_code(programs[1:])}" if programs[1:] else ""
    return (
        f"Run `{launcher.replace(_PROGRAM, programs[0])}`, not a bare `{programs[0]}`, which can fail here{likewise}."
    )


def _after_step(step: str, failures: list[Met]) -> str | None:
    missing = [subject for subject, _ in votes(failures, lambda met: [met.subject]) if is_plain(subject)][:_NAMED]
    return f"If {listed_as_code(missing, 'or')} cannot be found, run `{step}` first." if missing else None
