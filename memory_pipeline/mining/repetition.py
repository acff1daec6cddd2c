"""Instructions that people type again, nearly word for word, in session after session.

Said once, "lint, update the docs, then commit" is an errand that the classifier passes over. Said daily, it is a rule.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from memory_pipeline.mining.classifier.clarity import clarity
from memory_pipeline.mining.classifier.tidying import tidy
from memory_pipeline.mining.classifier.units import quotable
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.screening import RuleExtraction
from memory_pipeline.text.words import terms

_LONGEST_TURN, _SHORTEST_SENTENCE = 600, 20
_FEWEST_PAIRS, _FEWEST_WITNESSES = 4, 3
_REPEATED_SHARE = 0.6
_LEAST_CLARITY = 0.7
# The longer the wording that recurs, the less it can be chance.
_STRENGTH_PER_PAIR, _BASE_STRENGTH, _MOST_STRENGTH = 0.012, 0.25, 0.42
# The same paths and commands come up again without the instruction being the same.
_NAME = re.compile(r"`[^`]*`|(?<![!-~])[!-~]*?(?:/|\.[a-z])[!-~]*")


def repeated_instructions(db: Database) -> list[RuleExtraction]:
    """Leaves out the turns that have a statement already, or that a model has read."""
    covered = set(
        db.tuples(
            """SELECT session_id, message_id FROM rule_extractions UNION
               SELECT session_id, message_id FROM model_results WHERE step = 'extract' AND answer IS NOT NULL"""
        )
    )
    return [
        RuleExtraction(
            session_id=session_id,
            message_id=message_id,
            kind="rule",
            text=text,
            reasoning="Typed in nearly the same words in several sessions.",
            quote=quote,
            paths=[],
            strength=round(clear * min(_MOST_STRENGTH, _BASE_STRENGTH + _STRENGTH_PER_PAIR * pairs), 4),
            outright=False,
        )
        for session_id, message_id, quote, pairs in _repeated(db)
        if (session_id, message_id) not in covered
        and (clear := clarity(text := tidy(quote), "human")) >= _LEAST_CLARITY
    ]


def _repeated(db: Database) -> Iterator[tuple[str, str, str, int]]:
    """Each such sentence, with its message and the number of its pairs of terms."""
    turns = db.tuples(
        """SELECT session_id, message_id, witness_id, text FROM messages JOIN sessions USING (session_id)
           WHERE author = 'human' AND length(text) <= ? ORDER BY ALL""",
        [_LONGEST_TURN],
    )
    said = []
    witnesses: dict[tuple[str, str], set[str]] = defaultdict(set)
    for session_id, message_id, witness_id, text in turns:
        for sentence in quotable(text, "human"):
            pairs = set(pairwise(terms(_NAME.sub(" ", sentence.text))))
            if len(pairs) >= _FEWEST_PAIRS and len(sentence.text) >= _SHORTEST_SENTENCE:
                said.append((session_id, message_id, sentence.text, pairs))
                for pair in pairs:
                    witnesses[pair].add(witness_id)
    for session_id, message_id, quote, pairs in said:
        if sum(len(witnesses[pair]) >= _FEWEST_WITNESSES for pair in pairs) >= _REPEATED_SHARE * len(pairs):
            yield session_id, message_id, quote, len(pairs)
