"""Advice on lint rules. The words come from `lint_rules.toml`; the linter's output supplies only the rule's name."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from posixpath import basename

import msgspec

from memory_pipeline.miners.pitfalls.advice import Advice, Met, grouped, votes, witnesses
from memory_pipeline.miners.pitfalls.passing_code import PassingCode
from memory_pipeline.miners.pitfalls.vetting import is_speakable, name_of
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.text.phrasing import TEST_FILE, is_plain
from memory_pipeline.text.words import words

_CONFIGURATION = re.compile(
    r"\.golangci\.|\.?eslint(?:rc|\.config)|biome\.json|\.?ruff\.toml|pyproject\.toml|\.flake8|setup\.cfg|\.?pylintrc"
    r"|\.rubocop\.yml|\.swiftlint\.yml|\.oxlintrc|\.markdownlint|Cargo\.toml"
)
# Type checkers give every mistake a code. Only the codes that a project's settings turn on are in the catalogue.
_TYPE_ERROR = re.compile(r"\berror(?: TS\d|: .*(?:\[[a-z-]+\]|\(report\w+\)))")
# How each linter is told to let a line pass: what precedes the rule's name, and the whole comment.
_SUPPRESSIONS = {
    "nolint:": "//nolint:{} // reason",
    "noqa: ": "# noqa: {}",
    "pylint: disable=": "# pylint: disable={}",
    "type: ignore[": "# type: ignore[{}]",
    "eslint-disable-next-line ": "// eslint-disable-next-line {}",
    "biome-ignore ": "// biome-ignore {}: reason",
    "rubocop:disable ": "# rubocop:disable {}",
    "allow(clippy::": "#[allow(clippy::{})]",
    "swiftlint:disable:next ": "// swiftlint:disable:next {}",
    "shellcheck disable=": "# shellcheck disable={}",
}
_CUSTOMARY = 5
"""How often the repository must suppress a rule before doing so is offered as a way to pass."""
_WORTH_A_LINE = 5
"""An instruction file has room for the few rules that bite most. The linter itself can teach the rest."""


class _Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rules: str
    rejects: str
    fix: str
    obvious: bool = False
    """Whether any programmer avoids it anyway, so that a line about it changes little."""
    even: tuple[str, str] | None = None
    """A pattern, and the words to add to `rejects` when findings in two sessions match it."""


@cache
def _catalogue() -> dict[str, _Entry]:
    text = files(__package__).joinpath("lint_rules.toml").read_text(encoding="utf-8")
    entries = msgspec.convert(tomllib.loads(text)["entries"], list[_Entry])
    return {rule: entry for entry in entries for rule in entry.rules.split()}


def advise_on_lint(evidence: Sequence[Met], checkout: Checkout) -> Iterator[Advice]:
    if not evidence:
        return
    configurations = sorted(path for path in checkout.tree.files if _CONFIGURATION.match(basename(path)))
    settings = "\n".join(checkout.text(path) for path in configurations if path.count("/") <= 1)
    suppressions = _suppressions_in_use(checkout)
    passing = PassingCode(checkout)
    advice = []
    for rule, findings in grouped(evidence, lambda met: met.subject).items():
        if not is_plain(rule) or _is_switched_off(rule, settings):
            continue
        if entry := _catalogue().get(rule) or _catalogue().get(rule.rpartition("/")[2]):
            advice.append(_catalogued(rule, entry, findings, passing.usual_call(findings), suppressions))
        elif uncatalogued := _uncatalogued(rule, findings, passing.usual_call(findings)):
            advice.append(uncatalogued)
    advice.sort(key=lambda piece: (-piece.strength, -_rewrites(piece), piece.topic))
    for place, piece in enumerate(advice):
        yield piece if place < _WORTH_A_LINE else replace(piece, strength=min(piece.strength, 0.45))


def _rewrites(advice: Advice) -> int:
    """The sessions that had to change the blamed file, and did not merely see a finding in someone else's code."""
    return witnesses(met for met in advice.evidence if met.failure.mended_lines)


def _catalogued(
    rule: str, entry: _Entry, findings: list[Met], call: str | None, suppressions: dict[str, str]
) -> Advice:
    text = f"The `{rule}` check rejects {entry.rejects}"
    if entry.even and witnesses(met for met in findings if re.search(entry.even[0], met.failure.detail)) > 1:
        text += f", {entry.even[1]}"
    if witnesses(met for met in findings if TEST_FILE.search(met.failure.file)) > 1 and "test" not in entry.rejects:
        text += ", in tests too"
    if call and call not in entry.fix and not entry.obvious:
        # The project's own way goes before the textbook's, where both name something to call.
        text += f": use `{call}`" if entry.fix.startswith("use ") else f": {entry.fix}, with `{call}`"
    else:
        text += f": {entry.fix}"
    if not entry.obvious and (comment := suppressions.get(rule) or suppressions.get(rule.partition("/")[0])):
        text += f", or mark a deliberate exception with `{comment}`"
    return Advice(f"lint:{rule}", f"{text}.", 0.3 if entry.obvious else 0.8, findings)


def _uncatalogued(rule: str, findings: list[Met], call: str | None) -> Advice | None:
    """A rule with a known cure, or whose name says what it wants, as most do outside the numbered families."""
    if any(_TYPE_ERROR.search(met.failure.detail) for met in findings):
        return None
    if call:
        return Advice(f"lint:{rule}", f"The linter enforces `{rule}`: satisfy it with `{call}`.", 0.7, findings)
    if len(words(rule.rpartition("/")[2])) < 2:
        return None
    command = votes(findings, lambda met: [name_of(met.failure.command)])[0][0]
    check = f", and check with `{command}`" if is_speakable(command) and "git" not in command else ""
    text = f"The linter enforces `{rule}`: write new code to that rule{check}."
    return Advice(f"lint:{rule}", text, 0.4, findings)


def _suppressions_in_use(checkout: Checkout) -> dict[str, str]:
    """For each rule that the repository's own code often suppresses, the comment that does it."""
    openings = "|".join(re.sub(r"([\[(])", r"[\1]", opening) for opening in _SUPPRESSIONS)
    uses: Counter[tuple[str, str]] = Counter()
    for found, count in checkout.matches(f"({openings})[A-Za-z0-9@/_,-]+").items():
        for opening in filter(found.startswith, _SUPPRESSIONS):
            uses.update({(rule, opening): count for rule in found.removeprefix(opening).split(",")})
    return {rule: _SUPPRESSIONS[opening].format(rule) for (rule, opening), n in sorted(uses.items()) if n >= _CUSTOMARY}


def _is_switched_off(rule: str, settings: str) -> bool:
    name = re.escape(rule.rpartition("/")[2])
    set_off = rf"""\b{name}["']?[ \t]*[:=]\s{{0,20}}(?:\[?["']?off\b|"allow"|Enabled: false)"""
    in_yaml_list = rf"^[ \t]*disable(?:d_rules)?:[ \t]*\n(?:[ \t]*[-#].*\n){{0,200}}?[ \t]*- {name}\b"
    in_toml_list = rf"""^(?:extend-)?(?:ignore|disable)[ \t]*=[ \t]*(?:\[[^\]]{{0,4000}}?["']|[\w, ]*\b){name}\b"""
    return bool(re.search(f"{set_off}|{in_yaml_list}|{in_toml_list}", settings, re.MULTILINE))
