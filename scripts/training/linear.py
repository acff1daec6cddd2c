"""Fits the linear models, and the blends that calibrate them."""

from collections import Counter

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from memory_pipeline.models.classifier.features import as_foreign
from memory_pipeline.models.classifier.model import WEIGHT_UNIT, Blend, Linear, Signals
from training.examples import MADE_UP, Example

# How freely each group of features may move: a larger scale is a weaker penalty.
SENTENCE_SCALES = {"word": 2.0, "cue": 0.3, "shape": 0.3, "foreign cue": 0.6}
LASTING_SCALES = {
    "word": 1.8,
    "cue": 0.7,
    "shape": 0.3,
    "style": 0.3,
    "asked or told": 0.15,
    "reply cue": 0.25,
    "foreign cue": 1.2,
    "foreign reply cue": 0.3,
}
CORRECTION_SCALES = {
    "word": 1.5,
    "cue": 0.25,
    "shape": 0.7,
    "opening": 0.8,
    "opening cue": 0.2,
    "reply": 0.7,
    "reply opening": 0.6,
    "reply cue": 0.4,
    "style": 0.4,
    "asked or told": 0.15,
    "before": 0.7,
    "foreign cue": 0.6,
    "foreign opening cue": 0.4,
    "foreign reply cue": 0.6,
}
GROUPS_OF_WORDS = {"word", "opening", "before", "reply", "reply opening"}
FEWEST_USES = 2
SMALLEST_WEIGHT = 0.015
WORDLESS_WEIGHT = 0.15
# How far a feature's scale follows its one-sidedness, and the log ratio at which the scale stays as it is.
LEANING_SHARE, USUAL_LEANING = 0.6, 2 / 3
# The screen must above all keep the clear cases.
CLEAR_CASE_WEIGHT = 2.0
# Facts are labelled for one team only, so the made-up ones have to stand for every other kind of project.
MADE_UP_WEIGHTS = {"human": 0.8, "agent": 2.0}


def fit_sentences(examples: list[Example], allowed: set[str]) -> Linear:
    rows = []
    for example in examples:
        for place, features in enumerate(example.unit_features):
            if not example.grade:
                rows.append((features, False, _weight(example) * min(1, 3 / len(example.units))))
            elif place in example.carriers:
                rows.append((features, True, _weight(example) * (1.5 if example.grade == 2 else 1)))
    return _fit(rows, SENTENCE_SCALES, allowed)


def fit_messages(examples: list[Example], allowed: set[str]) -> dict[str, Linear]:
    graded = [
        (e.features, e.grade > 0, CLEAR_CASE_WEIGHT if e.grade == 2 and e.team != MADE_UP else _weight(e))
        for e in examples
    ]
    models = {"lasting": _fit(graded, LASTING_SCALES, allowed)}
    if judged := [(e.features, e.correction, 1) for e in examples if e.correction is not None]:
        models["correction"] = _fit(judged, CORRECTION_SCALES, allowed)
    return models


def fit_blend(rows: list[Signals], truth: list[bool], names: list[str]) -> Blend:
    fitted = LogisticRegression(max_iter=1000).fit([[signals[name] for name in names] for signals in rows], truth)
    return Blend(
        round(float(fitted.intercept_[0]), 4), dict(zip(names, fitted.coef_[0].round(4).tolist(), strict=True))
    )


def _weight(example: Example) -> float:
    return MADE_UP_WEIGHTS[example.passage.speaker] if example.team == MADE_UP else 1.0


def _fit(rows, scales: dict[str, float], allowed: set[str]) -> Linear:
    # Each row again without its words, as it would look in another script: that teaches the cues to stand alone.
    rows = rows + [
        (
            as_foreign({g: found for g, found in features.items() if g not in GROUPS_OF_WORDS}),
            truth,
            WORDLESS_WEIGHT * weight,
        )
        for features, truth, weight in rows
    ]
    named = [
        {
            (group, name): value * scales[group]
            for group, (value, names) in features.items()
            if group in scales
            for name in names
            if group not in GROUPS_OF_WORDS or name in allowed
        }
        for features, _, _ in rows
    ]
    uses = Counter(key for row in named for key in row)
    columns = {key: place for place, key in enumerate(sorted(key for key in uses if uses[key] >= FEWEST_USES))}
    cells = [
        (value, place, columns[key]) for place, row in enumerate(named) for key, value in row.items() if key in columns
    ]
    values, *places = zip(*cells, strict=True)
    matrix = sparse.csr_matrix((values, places), shape=(len(rows), len(columns)))
    fitted = LogisticRegression(
        solver="liblinear", dual=True, tol=0.01, max_iter=1000, intercept_scaling=3, random_state=0
    )
    truth = np.array([row[1] for row in rows])
    freedom = _freedom(matrix, truth)
    fitted.fit(matrix @ sparse.diags(freedom), truth, sample_weight=np.array([row[2] for row in rows], dtype=float))
    weights: dict[str, dict[str, int]] = {}
    for (group, name), coefficient in zip(columns, fitted.coef_[0] * freedom, strict=True):
        if abs(weight := coefficient * scales[group]) >= SMALLEST_WEIGHT * scales[group] and name != MADE_UP:
            weights.setdefault(group, {})[name] = round(weight / WEIGHT_UNIT)
    return Linear(round(float(fitted.intercept_[0]), 4), weights)


def _freedom(matrix: sparse.csr_matrix, truth: np.ndarray) -> np.ndarray:
    """A weaker penalty for each feature that leans to one class, by its naive Bayes log ratio."""
    present = (matrix != 0).astype(float)
    among_true, among_false = (np.asarray(present[rows].sum(axis=0)).ravel() + 1 for rows in (truth, ~truth))
    leaning = np.abs(np.log(among_true / among_true.sum() * among_false.sum() / among_false))
    return 1 - LEANING_SHARE + LEANING_SHARE * leaning / USUAL_LEANING
