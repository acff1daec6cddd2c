"""Joins the labels to the transcripts, through the product's own reader, and adds the made-up sentences."""

import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from memory_pipeline.defs.execution import run_assets
from memory_pipeline.miners.passages import load_passages
from memory_pipeline.models.classifier.features import message_features, sentence_features
from memory_pipeline.models.classifier.tokens import grams, tokens
from memory_pipeline.models.classifier.units import units
from memory_pipeline.models.evaluation.golden import Golden, Mention
from memory_pipeline.models.tiers import Passage
from memory_pipeline.project import Project
from memory_pipeline.repo.git import git
from memory_pipeline.settings import Settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse
from memory_pipeline.text.encoder import embed
from memory_pipeline.text.words import terms

DATA = Path(__file__).parents[2] / "data"
LABEL_FILES = {"human": "human_turns.jsonl", "agent": "agent_messages.jsonl"}
MADE_UP = "made up"
# For each file: the grade, and whether it is a correction. A rule may be said as a correction or not.
MADE_UP_FILES = {
    "human_lasting": (2, None),
    "human_request": (0, False),
    "human_pushback": (0, True),
    "agent_fact": (2, None),
    "agent_progress": (0, None),
}
FEWEST_TEAMS = 3
FITTED_SHARE = 0.6
CARRIER_MARGIN = 0.08


class Label(Mention, kw_only=True):
    machine: bool = False
    correction: bool | None = None
    durable: int = 0
    grade: int = 0
    memory: str | None = None


@dataclass
class Example:
    passage: Passage
    team: str
    grade: int
    correction: bool | None
    memory: str | None = None
    machine: bool = False
    fold: str = ""
    """The team whose held-out model is not trained on it."""
    signals: dict[str, float] = field(default_factory=dict)
    """As given by that model, and so is the next."""
    unit_log_odds: list[float] = field(default_factory=list)

    def __post_init__(self):
        self.units = units(self.passage)
        self.features = message_features(self.passage, self.units)
        self.unit_features = [sentence_features(self.passage, unit) for unit in self.units]
        if self.team == MADE_UP:
            # Their length and lack of context say nothing about real messages.
            for features in (self.features, *self.unit_features):
                features["shape"] = (1.0, [MADE_UP])
                features.pop("style", None)
        self.carriers = self._carriers() if self.grade else set()

    def _carriers(self) -> set[int]:
        """The units that say what the label's own wording says."""
        if len(self.units) < 2 or not self.memory:
            return set(range(len(self.units)))
        texts = [unit.sentence.text for unit in self.units]
        vectors, wanted = embed([self.memory, *texts]), set(terms(self.memory))
        likeness = [
            vectors[0] @ vector + len(wanted.intersection(terms(text))) / max(4, len(wanted))
            for text, vector in zip(texts, vectors[1:], strict=True)
        ]
        return {place for place, value in enumerate(likeness) if value >= max(likeness) - CARRIER_MARGIN}


@dataclass
class Corpus:
    examples: list[Example]
    grams_of: dict[str, set[str]]
    """The words and pairs in each team's prose."""

    def common_grams(self, held_out: str | None) -> set[str]:
        """What several teams say, or the made-up sentences do. Nothing else may enter a model."""
        spread = Counter(gram for team, used in self.grams_of.items() if team != held_out for gram in used)
        return {gram for gram, teams in spread.items() if teams >= FEWEST_TEAMS} | self.grams_of[MADE_UP]


def load_corpus(transcripts: Path, teams: list[str]) -> Corpus:
    corpus = Corpus([], {})
    for team in teams:
        passages, labels = _read_team(transcripts / team, DATA / "labels" / team)
        corpus.grams_of[team] = _grams(passages.values())
        for speaker, speaker_labels in labels.items():
            examples = [
                Example(
                    passage, team, label.durable or label.grade, label.correction, label.memory, label.machine, team
                )
                for label in speaker_labels
                if (passage := passages.get(label.key)) and passage.speaker == speaker
            ]
            if speaker == "agent":
                _spread_over_folds(examples, [other for other in teams if other != team])
            corpus.examples += examples
    made_up = [
        Example(
            Passage(session_id="", message_id="", speaker=name.split("_")[0], via="typed", text=line), MADE_UP, *label
        )
        for name, label in MADE_UP_FILES.items()
        for line in (DATA / "made_up_sentences" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    ]
    corpus.examples += made_up
    corpus.grams_of[MADE_UP] = _grams(example.passage for example in made_up)
    return corpus


def _spread_over_folds(examples: list[Example], other_teams: list[str]) -> None:
    """Few teams have these labels, so a team's own fold holds out only its last rows, and the other folds the rest."""
    fitted = int(len(examples) * FITTED_SHARE)
    for place, example in enumerate(examples[:fitted]):
        example.fold = other_teams[place * len(other_teams) // fitted]


def _read_team(sessions: Path, folder: Path):
    labels = {
        speaker: msgspec.json.Decoder(Label).decode_lines((folder / name).read_bytes())
        for speaker, name in LABEL_FILES.items()
        if (folder / name).exists()
    }
    with tempfile.TemporaryDirectory() as scratch:
        git(Path(scratch), "init")
        project = Project(Path(scratch), Path(scratch, "state"))
        with warehouse.writing(project) as db:
            run_assets(StageContext(project, Settings(sessions=(str(sessions.resolve()),)), db), ["sessions"])
            Golden(turns=[label for listed in labels.values() for label in listed]).resolve(db)
            session_ids = db.column("SELECT session_id FROM sessions ORDER BY session_id")
            return {p.key: p for speaker in LABEL_FILES for p in load_passages(db, session_ids, speaker)}, labels


def _grams(passages) -> set[str]:
    return {gram for passage in passages for line in passage.text.splitlines() for gram in grams(tokens(line))}
