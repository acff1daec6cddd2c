"""Scores the held-out classifiers, each on what it was not trained on."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, precision_recall_curve

from memory_pipeline.miners.human_corrections import CORRECTION_THRESHOLD
from memory_pipeline.models.classifier.model import Classifier, Reading
from memory_pipeline.models.classifier.statements import statements
from memory_pipeline.models.tiers import Statement
from training.examples import Example

TOP = 10


@dataclass
class Scored:
    example: Example
    reading: Reading
    kept: bool
    statements: list[Statement]


def score(classifier: Classifier, example: Example) -> Scored:
    reading = classifier.reading(example.passage, example.units, example.signals, example.unit_log_odds)
    kept = classifier.keeps(example.passage, reading.scores)
    return Scored(example, reading, kept, statements(reading) if kept else [])


def print_figures(title: str, scored: list[Scored]) -> None:
    teams = sorted({s.example.team for s in scored})
    rows = {team: _figures([s for s in scored if s.example.team == team]) for team in teams}
    if len(teams) > 1:
        rows["pooled"] = _figures(scored)
    names = list(rows[teams[0]])
    print(f"\n| {title} | {' | '.join(names)} |\n{'| --- ' * (len(names) + 1)}|")
    for team, figures in rows.items():
        print(f"| {team} | {' | '.join(figures.values())} |")


def _figures(scored: list[Scored]) -> dict[str, str]:
    lasting = [s.example.grade > 0 for s in scored]
    p_lasting = [s.reading.scores.p_lasting for s in scored]
    clear = [s.kept for s in scored if s.example.grade == 2]
    sent = sum(len(s.example.passage.sent) for s in scored if s.kept) / sum(len(s.example.passage.text) for s in scored)
    figures = {
        "Grade 2 kept": f"{sum(clear)} of {len(clear)} ({np.mean(clear):.1%})",
        "Text sent": f"{sent:.1%}",
        "Average precision": f"{average_precision_score(lasting, p_lasting):.2f}",
        "Calibration error": f"{_calibration_error(lasting, p_lasting):.3f}",
        f"Right in top {TOP}": str(_right_at_top(scored)),
    }
    if scored[0].example.correction is not None:
        truth, p_correction = [s.example.correction for s in scored], [s.reading.scores.p_correction for s in scored]
        figures["Correction F1"] = f"{f1_score(truth, np.array(p_correction) >= CORRECTION_THRESHOLD):.3f}"
        precision, recall, _ = precision_recall_curve(truth, p_correction)
        figures["At the best threshold"] = f"{np.max(2 * precision * recall / (precision + recall + 1e-9)):.3f}"
        figures["Its calibration error"] = f"{_calibration_error(truth, p_correction):.3f}"
    return figures


def _right_at_top(scored: list[Scored]) -> int:
    """Among the strongest statements, one a message and none twice, those whose message is labelled grade 1 or 2."""
    best = sorted(((s.statements[0], s.example.grade) for s in scored if s.statements), key=lambda b: -b[0].strength)
    grades: dict[str, int] = {}
    for statement, grade in best:
        grades.setdefault(statement.text, grade)
    return sum(grade > 0 for grade in list(grades.values())[:TOP])


def _calibration_error(truth: list[bool], probabilities: list[float]) -> float:
    """The mean gap between probability and frequency, over ten bins of equal width."""
    bins = np.minimum(np.array(probabilities) * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, np.array(probabilities) - np.array(truth))).sum() / len(truth))
