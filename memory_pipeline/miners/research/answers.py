"""Where a topic's answer lies: in which code files, and in which document if any."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from posixpath import basename

from memory_pipeline.miners.research.documents import PROSE, best_answer, mention_pattern
from memory_pipeline.miners.research.phrases import key_of
from memory_pipeline.miners.research.topics import Inquiry, Topic
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.text.phrasing import TEST_FILE, is_plain

_FILES, _CANDIDATES = 3, 12
_LEAST_MENTIONS = 3
_NOT_CODE = re.compile(r"(?i)(?:^|/)\.|\.(?:json|jsonl|lock|mod|sum|toml|txt|svg|png|jpe?g|webp|gif|ico|snap)$")


def shares_opened(members: Sequence[Inquiry]) -> dict[str, float]:
    """For each file, the share of the independent sessions that came to it."""
    openers = defaultdict(set)
    for member in members:
        for path in member.paths:
            openers[path].add(member.witness_id)
    everyone = set().union(*openers.values())
    return {path: len(who) / len(everyone) for path, who in openers.items()}


def code_files(topic: Topic, times_opened: Counter[str], checkout: Checkout) -> list[str]:
    """The files that its investigations came to more than others did, and that speak of it today."""
    here = Counter(path for member in topic.members for path in member.paths)
    terms = set(topic.key.split())
    about_tests = bool(terms & {"test", "spec", "fixtur"})
    scores = {}
    for path, share in shares_opened(topic.members).items():
        is_code = path in checkout.tree.files and not path.endswith(PROSE) and not _NOT_CODE.search(path)
        if is_code and is_plain(path) and (about_tests or not TEST_FILE.search(path)):
            in_name = len(terms.intersection(key_of(path).split())) / len(terms)
            scores[path] = share * (here[path] / (times_opened[path] + 2)) ** 0.5 * (1 + in_name), in_name
    best = sorted(scores, key=lambda path: (-scores[path][0], path))[:_CANDIDATES]
    pattern = mention_pattern(topic.key)
    relevant = [
        path
        for path in best
        if scores[path][1] >= 0.5 or len(pattern.findall(checkout.text(path).lower())) >= _LEAST_MENTIONS
    ]
    chosen = [path for path in relevant[:_FILES] if scores[path][0] * 3 >= scores[relevant[0]][0]]
    # Files move. A folder named after the subject is where they went if none of those read lies in it.
    named = (folder for folder in checkout.tree.folders if key_of(basename(folder)) == topic.key)
    homes = [folder for folder in named if is_plain(folder) and not _NOT_CODE.search(folder)]
    if chosen and len(homes) == 1 and not any(path.startswith(f"{homes[0]}/") for path in chosen):
        return [f"{homes[0]}/", *chosen][:_FILES]
    return chosen


def answering_documents(ranked: dict[str, list[tuple[float, str]]], code: dict[str, list[str]]) -> dict[str, str]:
    """Each topic's document. A topic takes that of another whose name and code it shares: they are one subject."""
    direct = {key: document for key, scored in ranked.items() if (document := best_answer(scored))}
    inherited = {
        key: document
        for key in ranked
        for other, document in reversed(direct.items())
        if set(key.split()) & set(other.split()) and len(set(code[key]) & set(code[other])) > 1
    }
    return inherited | direct
