"""Finds rule names in the output of linters, formatters and strict compilers."""

import re

_FILE = r"(?:^|[\s\[])(?P<file>[^\s:\[\]]+\.(?:%s))"
_PLACE = r":\d+(?::\d+)?:? "

# Each pattern is compiled only if the output holds the text beside it, which keeps a hook's start short.
_FORMATS = (
    (".go:", _FILE % "go" + _PLACE + r"(?:(?P<check>[A-Za-z][\w-]+): )?.* \((?P<rule>[a-z][a-z0-9_]+)\)$"),
    (".py:", _FILE % "py" + _PLACE + r"[CRWE]\d{4}: .* \((?P<rule>[a-z-]+)\)$"),
    (".py:", _FILE % "py" + _PLACE + r"(?P<rule>[A-Z]{1,5}\d{3,4}) "),
    ("--> ", r"^(?P<rule>[A-Z]{1,5}\d{3,4}) \S"),
    (".py:", _FILE % "py" + _PLACE + r"error: .* \[(?P<rule>[a-z-]+)\]$"),
    ("(report", _FILE % "py" + _PLACE + r"- error: .* \((?P<rule>report[A-Za-z]+)\)$"),
    ("rror", r"(?:^|\s)\d+:\d+ +[Ee]rror:? +\S.*\S  +(?P<rule>@?[a-z][\w/-]+)$"),
    ("): ", r"(?:^|\s)[x×] (?:eslint|typescript|oxc|unicorn)[\w-]*\((?P<rule>[\w-]+)\): "),
    (" lint/", _FILE % r"\w+" + _PLACE + r"(?P<rule>lint/\w+/\w+)"),
    ("error TS", _FILE % r"\w+" + r"[(:][\d,:]+\)?(?::| -) error (?P<rule>TS\d{4,5}):"),
    (".r", _FILE % "rb|rake" + _PLACE + r"(?:[CWEFR]: )?(?:\[\w+\] )?(?P<rule>[A-Z]\w+(?:/[A-Z]\w+)+): "),
    ("rust-clippy", r"rust-clippy/\S+#(?P<rule>[a-z_]+)$"),
    ("implied by", r"`-D (?P<rule>[a-z_-]+)` implied by"),
    ("Violation", _FILE % "swift" + _PLACE + r".* Violation: .* \((?P<rule>[a-z_]+)\)$"),
    (".kt", _FILE % "kts?" + _PLACE + r".* [(\[](?:standard:)?(?P<rule>[A-Za-z][\w-]{5,})[)\]]$"),
    (".java:", _FILE % "java" + _PLACE + r".*\. \[(?P<rule>[A-Z]\w+)\]$"),
    (".java:", _FILE % "java" + r":(?:\d+: error:|\[[\d,]+\](?: \(\w+\))?) \[?(?P<rule>(?:[A-Z][a-z]+){2,})[\]:] "),
    ("): error ", _FILE % "cs" + r"\([\d,]+\): error (?P<rule>(?:CA|SA|IDE)\d{4}|CS86\d\d):"),
    ("-Werror", _FILE % r"\w+" + _PLACE + r"error: .* \[-Werror(?:=|,-W)(?P<rule>[a-z-]+)\]$"),
    (" SC", r"(?:\^ |\^-- |: )(?P<rule>SC\d{4})\b"),
    (" MD0", _FILE % "mdx?" + _PLACE + r"(?:error )?(?P<rule>MD\d{3})/"),
    ("✖", r"^✖ .* \[(?P<rule>(?:type|scope|subject|header|body|footer)-[a-z-]+)\]$"),
    ("Code style issues", r"Code style issues found.*(?P<rule>Prettier)"),
    ("ould reformat", r"^[Ww]ould (?P<rule>reformat):? (?P<file>\S+)"),
    ("spotless", r"Run '\S+ (?P<rule>spotless):?[Aa]pply' to fix"),
)
# These run many unrelated checks and start each message with the check's name.
_SUITES = ("gocritic", "gosec", "govet", "revive", "staticcheck", "testifylint")
_NOT_RULES = ("typecheck",)


def lint_findings(lines: list[str]) -> list[tuple[str, str, int]]:
    """The rule, the file and the line number in the output of each finding."""
    output = "\n".join(lines)
    found = []
    for needle, pattern in _FORMATS:
        if needle not in output:
            continue
        search = re.compile(pattern).search
        for number, line in enumerate(lines):
            if (match := search(line)) and match["rule"] not in _NOT_RULES:
                rule, groups = match["rule"], match.groupdict()
                if rule in _SUITES and groups.get("check"):
                    rule = f"{rule}/{groups['check']}"
                if not (rule.startswith("lint/") and _is_warning(lines[number + 1 : number + 4])):
                    found.append((rule, groups.get("file") or "", number))
    return found


def _is_warning(following: list[str]) -> bool:
    """Biome gives a finding's severity only as a sign on a later line, and warnings fail nothing."""
    return not any(sign in line for line in following for sign in "×✖")
