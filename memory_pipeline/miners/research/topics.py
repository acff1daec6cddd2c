"""Groups investigations by subject. One request often asks about several things, so it can be in several topics."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename, splitext

from memory_pipeline.miners.research.phrases import LEAD, TITLE, is_identifier, key_of
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.research import Investigation
from memory_pipeline.text.clustering import cluster
from memory_pipeline.text.phrasing import is_plain
from memory_pipeline.text.similarity import statement_vectors

_TOPICS_PER_INVESTIGATION = 4
_MAX_TOPICS = 120
_SAME_QUESTION = 0.6
_PLURAL = re.compile(r"[^sui]s$")
_UNCOUNTABLE = re.compile(r"(?:ing|tion|ment|data|state|storage|ance|etry|ity|HTTP|SQL|JSON)$")
_OPENING_VERB = re.compile(
    r"(?i)^(?:explore|find|investigate|trace|research|analy[sz]e|understand|map|inspect) (?:the )?"
)


@dataclass
class Inquiry:
    """An investigation, with what the rest of the warehouse and today's checkout add to it."""

    found: Investigation
    witness_id: str
    person: str
    paths: list[str]
    effort: int
    topics: list["Topic"] = field(default_factory=list, repr=False)

    @cached_property
    def weights(self) -> dict[str, int]:
        return {key_of(phrase): weight for phrase, weight in self.found.phrases.items()}


@dataclass
class Topic:
    key: str
    subject: str
    members: list[Inquiry]
    """Those that are most plainly about it come first."""

    @property
    def witnesses(self) -> int:
        return _witnesses(self.members)


def find_topics(inquiries: Sequence[Inquiry], checkout: Checkout, db: Database) -> list[Topic]:
    """The subjects of two or more independent sessions, most researched first."""
    topics = _by_phrase(inquiries, checkout)
    topics += _by_meaning([inquiry for inquiry in inquiries if not inquiry.topics], {topic.key for topic in topics}, db)
    return sorted(topics, key=lambda topic: (-topic.witnesses, topic.key))[:_MAX_TOPICS]


def _witnesses(members: Sequence[Inquiry]) -> int:
    return len({member.witness_id for member in members})


def _by_phrase(inquiries: Sequence[Inquiry], checkout: Checkout) -> list[Topic]:
    names_in_repository = {key_of(splitext(basename(path))[0]) for path in checkout.tree.files | checkout.tree.folders}
    title = re.search(r"(?m)^# +(.{1,60})", checkout.text("README.md"))
    project_names = {key_of(checkout.root.name), key_of(title[1]) if title else ""}
    holders = defaultdict(list)
    compound = set()
    for inquiry in inquiries:
        for phrase, weight in inquiry.found.phrases.items():
            if is_compound := " " in phrase or is_identifier(phrase):
                compound.add(key_of(phrase))
            if is_compound or weight >= LEAD:
                holders[key_of(phrase)].append(inquiry)

    def is_subject(key: str) -> bool:
        if key in compound:
            prominent = _witnesses([member for member in holders[key] if member.weights[key] >= LEAD])
            return prominent > 1 or (prominent == 1 and _witnesses(holders[key]) > 2)
        foremost = [m for m in holders[key] if m.weights[key] >= min(TITLE, max(m.weights.values()))]
        return key in names_in_repository and _witnesses(foremost) > 1

    subjects = [key for key in holders if key not in project_names and _witnesses(holders[key]) > 1 and is_subject(key)]
    topics = []
    # A word that is part of some phrase chooses last, since the phrase says more.
    in_phrases = {term for key in subjects if key in compound for term in key.split()}
    for key in sorted(subjects, key=lambda key: (key in in_phrases, -_prominence(key, holders[key]), key)):
        members = sorted(holders[key], key=lambda member: -member.weights[key])
        members = [m for m in members if m.weights[key] >= TITLE or len(m.topics) < _TOPICS_PER_INVESTIGATION]
        if _witnesses(members) > 1 and not _is_covered(key, members):
            topics.append(_enrol(Topic(key, _spelling(key, members), members)))
    return topics


def _prominence(key: str, members: list[Inquiry]) -> int:
    by_witness: dict[str, int] = defaultdict(int)
    for member in members:
        by_witness[member.witness_id] = max(by_witness[member.witness_id], min(member.weights[key], TITLE + LEAD))
    return sum(by_witness.values())


def _is_covered(key: str, members: list[Inquiry]) -> bool:
    """Whether a topic already chosen holds most of these investigations, so that this is another name for it."""
    shared = Counter(topic.key for member in members for topic in member.topics)
    terms = set(key.split())
    return any(count / len(members) >= (0.6 if terms & set(other.split()) else 0.8) for other, count in shared.items())


def _spelling(key: str, members: list[Inquiry]) -> str:
    spellings = Counter(phrase for member in members for phrase in member.found.phrases if key_of(phrase) == key)
    # The plural reads best, unless the subject is mostly written as an identifier.
    phrase = min(spellings, key=lambda spelling: (-spellings[spelling], spelling.swapcase()))
    if not is_identifier(phrase):
        phrase = min(spellings.keys() & {f"{phrase}s", f"{phrase}es"}, default=phrase)
    if is_identifier(phrase):
        return f"`{phrase}`"
    if _PLURAL.search(phrase) or _UNCOUNTABLE.search(phrase):
        return phrase
    return f"the {phrase}" if " " in phrase else f"the {phrase} code"


def _enrol(topic: Topic) -> Topic:
    for member in topic.members:
        member.topics.append(topic)
    return topic


def _by_meaning(inquiries: Sequence[Inquiry], taken: set[str], db: Database) -> list[Topic]:
    """Questions that share no phrase but mean the same, and that led to some of the same files."""
    asked = [inquiry for inquiry in inquiries if inquiry.paths]
    if _witnesses(asked) < 2:
        return []

    def share_files(first: list[int], second: list[int]) -> bool:
        left, right = ({path for row in rows[:20] for path in asked[row].paths[:8]} for rows in (first, second))
        return len(left & right) * 3 >= min(len(left), len(right))

    titles = [_OPENING_VERB.sub("", inquiry.found.title) for inquiry in asked]
    topics = []
    for rows in cluster(statement_vectors(titles, db), _SAME_QUESTION, share_files):
        members = [asked[row] for row in rows]
        names = (titles[row] for row in rows if asked[row].found.origin == "delegation")
        subject = min((name for name in names if _is_a_name(name)), key=len, default="")
        if subject and _witnesses(members) > 1 and key_of(subject) not in taken:
            taken.add(key_of(subject))
            topics.append(_enrol(Topic(key_of(subject), subject, members)))
    return topics


def _is_a_name(title: str) -> bool:
    return len(title) <= 50 and all(map(is_plain, title.split())) and bool(key_of(title))
