"""Instructions that people type again, nearly word for word, in session after session.

Said once, "lint, update the docs, then commit" is an errand that the classifier passes over. Said daily, it is a rule.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from memory_pipeline.miners.screening import REDONE
from memory_pipeline.miners.steps import pending_batches
from memory_pipeline.models.classifier.clarity import clarity
from memory_pipeline.models.classifier.tidying import tidy
from memory_pipeline.models.classifier.units import quotable
from memory_pipeline.stage import StageContext
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.screening import RuleExtraction, TypedSentence
from memory_pipeline.text.words import terms

_STAGE = "typed_sentences"
_LONGEST_TURN, _SHORTEST_SENTENCE = 600, 20
_FEWEST_PAIRS, _FEWEST_WITNESSES = 4, 3
# The more sessions there are, the more of them share a pair of words by chance.
_SESSIONS_PER_CHANCE_WITNESS = 300
_REPEATED_SHARE = 0.6
_LEAST_CLARITY = 0.7
_ROUTINE = frozenset({"piece of work", "on one thing", "one step after another"})
"""The flaws of an errand, which being repeated makes up for."""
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
    tidied, clarity_of = cache(tidy), cache(clarity)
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
        and (clear := clarity_of(text := tidied(quote), "human", _ROUTINE)) >= _LEAST_CLARITY
    ]


def keep_typed_sentences(context: StageContext) -> None:
    """Splits the short turns of new and changed sessions, so that later runs need not read them again."""
    for batch in pending_batches(context, _STAGE):
        turns = context.db.tuples(
            """SELECT session_id, message_id, text FROM messages
               WHERE session_id IN (SELECT unnest(?)) AND author = 'human' AND length(text) <= ? ORDER BY ALL""",
            [batch, _LONGEST_TURN],
        )
        with context.finishing(_STAGE, batch):
            context.db.replace(TypedSentence, (row for turn in turns for row in _sentences(*turn)), REDONE, [batch])


def _sentences(session_id: str, message_id: str, text: str) -> Iterator[TypedSentence]:
    for position, sentence in enumerate(quotable(text, "human")):
        pairs = sorted(set(map(" ".join, pairwise(terms(_NAME.sub(" ", sentence.text))))))
        if len(pairs) >= _FEWEST_PAIRS and len(sentence.text) >= _SHORTEST_SENTENCE:
            yield TypedSentence(
                session_id=session_id, message_id=message_id, position=position, quote=sentence.text, pairs=pairs
            )


def _repeated(db: Database) -> list[tuple[str, str, str, int]]:
    """Each such sentence, with its message and the number of its pairs of terms.

    A session's first sentence is its task, however often that task is set.
    """
    witnesses = db.value("SELECT count(DISTINCT witness_id) FROM sessions")
    return db.tuples(
        """WITH said AS (SELECT t.rowid AS sentence, witness_id, unnest(pairs) AS pair
                         FROM typed_sentences t JOIN sessions USING (session_id)),
                usual AS (SELECT pair FROM said GROUP BY pair HAVING count(DISTINCT witness_id) >= ?),
                counted AS (SELECT sentence, count(*) AS repeated FROM said SEMI JOIN usual USING (pair) GROUP BY ALL),
                tasks AS (SELECT session_id, arg_min(message_id, position) AS message_id, 0 AS position
                          FROM messages WHERE author = 'human' GROUP BY session_id)
           SELECT session_id, message_id, quote, len(pairs) FROM typed_sentences t JOIN counted ON t.rowid = sentence
           ANTI JOIN tasks USING (session_id, message_id, position)
           WHERE repeated >= ? * len(pairs) ORDER BY session_id, message_id, position""",
        [_FEWEST_WITNESSES + witnesses // _SESSIONS_PER_CHANCE_WITNESS, _REPEATED_SHARE],
    )
