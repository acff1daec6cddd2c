"""Fits the classifier's scorers on data/labels, and prints how each does on a team that it has not seen."""

import argparse
import hashlib
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score

from memory_pipeline.miners import findings, turns
from memory_pipeline.miners.human_corrections import CORRECTION_THRESHOLD, STANDS_AS_A_RULE
from memory_pipeline.miners.pitfalls import episodes
from memory_pipeline.miners.pitfalls.collecting import failures_in
from memory_pipeline.miners.steps import Event, load_events
from memory_pipeline.models.classifier import scorers
from memory_pipeline.models.classifier.tidying import tidy
from memory_pipeline.project import Project
from memory_pipeline.store import warehouse
from memory_pipeline.text.sentences import sentences

DATA = Path(__file__).parent.parent / "data"
MADE_UP = "made up"
# A word enters a model only if so many teams use it, so the weights hold no one team's names.
FEWEST_TEAMS = 3
FREEDOM = {"lasting": 2.0, "correction": 2.0, "rule": 4.0, "finding": 3.0, "failure": 2.0}
SMALLEST_WEIGHT = 0.02


class Example(NamedTuple):
    team: str
    features: scorers.Features
    grade: int


def labels(team, name):
    path = DATA / "labels" / team / f"{name}.jsonl"
    return map(json.loads, path.read_text().splitlines() if path.exists() else ())


def message_examples(team, db):
    sessions = load_events(db, db.column("SELECT session_id FROM sessions")).values()
    turn_of = {turn.said[:2]: turn for events in sessions for turn in turns.turns_in(events)}
    finding_of = {found[0][:2]: found for events in sessions for found in findings.findings_in(events)}
    by_time = db.tuples("SELECT session_id, timestamp, message_id FROM messages WHERE author = 'human'")
    id_at = {(session_id, f"{time:%Y-%m-%dT%H:%M:%S}"): message_id for session_id, time, message_id in by_time if time}
    graded = {}
    for row in labels(team, "human_turns"):
        key = row["session_id"], row["message_id"] or id_at.get((row["session_id"], row["timestamp"][:19]))
        if turn := turn_of.get(key):
            graded[key] = row["durable"]
            yield "lasting", Example(team, turns.features(turn), row["durable"])
            yield "correction", Example(team, turns.features(turn), 2 * row["correction"])
    rules = {(row["session_id"], row["message_id"], row["start"]): row["grade"] for row in labels(team, "rules")}
    for key in graded:
        text = turn_of[key].said.text
        for sentence in sentences(text)[:12]:
            grade = rules.get((*key, sentence.start), 0)
            yield "rule", Example(team, turns.rule_features(tidy(sentence.text), len(text)), grade)
    for row in labels(team, "windows"):
        if found := finding_of.get((row["session_id"], row["message_id"])):
            features = findings.features(found[0], row["start"], row["end"], after_error=found[1])
            yield "finding", Example(team, features, row["grade"])


def failure_examples(team, db):
    witness_of = dict(db.tuples("SELECT session_id, witness_id FROM sessions"))
    failures, met_by = failures_in(db, list(witness_of)), defaultdict(set)
    for failure in failures:
        met_by[failure.signature].add(witness_of[failure.session_id])
    graded = {
        (row["session_id"], row["message_id"], row["signature"]): row["grade"] for row in labels(team, "failures")
    }
    for failure in failures:
        key = failure.session_id, failure.message_id, hashlib.sha256(failure.signature.encode()).hexdigest()[:8]
        if key in graded:
            yield "failure", Example(team, episodes.features(failure, len(met_by[failure.signature])), graded[key])


def made_up_examples():
    def lines(name):
        return (DATA / "made_up_sentences" / f"{name}.txt").read_text().splitlines()

    for name, grade in (("human_lasting", 1), ("human_pushback", 0), ("human_request", 0)):
        for text in lines(name):
            features = turns.features(turns.Turn(Event("", "", 0, "human", "typed", text), (), ()))
            words = {group: features[group] for group in ("word", "opening")}
            yield "lasting", Example(MADE_UP, words, grade)
            yield "rule", Example(MADE_UP, turns.rule_features(tidy(text), len(text)), grade)
            if not grade:
                yield "correction", Example(MADE_UP, words, 2 * (name == "human_pushback"))


def fit(question, examples):
    flat = [{(g, name): value for g, (value, names) in e.features.items() for name in names} for e in examples]
    users = defaultdict(set)
    for example, features in zip(examples, flat, strict=True):
        for name in features:
            users[name].add(example.team)
    common = {name for name, teams in users.items() if len(teams) >= FEWEST_TEAMS or MADE_UP in teams}
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform([{"\t".join(n): v for n, v in row.items() if n in common} for row in flat])
    grades = np.array([example.grade for example in examples])
    # A feature that leans to one class is penalised less.
    counts = [np.asarray((matrix[side] != 0).sum(axis=0)).ravel() + 1 for side in (grades > 0, grades == 0)]
    scale = 0.4 + 0.9 * np.abs(np.log(counts[0] / counts[0].sum()) - np.log(counts[1] / counts[1].sum()))
    model = LogisticRegression(C=FREEDOM[question], solver="liblinear", intercept_scaling=10, random_state=0)
    model.fit(matrix.multiply(scale).tocsr(), grades > 0)
    weights = defaultdict(dict)
    for name, weight in zip(vectorizer.feature_names_, model.coef_[0] * scale, strict=True):
        if abs(weight) >= SMALLEST_WEIGHT:
            group, _, feature = name.partition("\t")
            weights[group][feature] = round(weight / scorers.WEIGHT_UNIT)
    return scorers.Scorer(round(float(model.intercept_[0]), 4), dict(weights))


def write(folder, fitted):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / scorers.WEIGHTS_FILE).write_bytes(msgspec.json.encode(fitted, order="deterministic"))


def print_figures(question, examples, held_out):
    tested = [example for example in examples if example.team != MADE_UP]
    grades = np.array([example.grade for example in tested])
    scores = np.array([held_out[example.team][question].probability(example.features) for example in tested])
    line = f"{question}: {len(tested)} examples, {np.mean(grades > 0):.3f} positive"
    line += f", average precision {average_precision_score(grades > 0, scores):.3f}"
    line += f", grade 2 in the better half {np.mean(scores[grades == 2] > np.median(scores)):.3f}"
    if question == "correction":
        line += f", F1 {f1_score(grades > 0, scores >= CORRECTION_THRESHOLD):.3f}"
    if question == "rule":
        line += f", grades 0, 1 and 2 among those proposed {np.bincount(grades[scores >= STANDS_AS_A_RULE])}"
    print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("states", type=Path, help="a state folder for each team, named as in data/labels")
    parser.add_argument("--output", type=Path, default=Path(scorers.__file__).parent)
    parser.add_argument("--held-out", type=Path, help="also write, for each team, scorers that have not seen it")
    arguments = parser.parse_args()
    teams = [path.parent.name for path in sorted(DATA.glob("labels/*/windows.jsonl"))]
    examples, fitted, held_out = defaultdict(list), {}, defaultdict(dict)
    for question, example in made_up_examples():
        examples[question].append(example)
    os.environ[scorers.FOLDER_VARIABLE] = str(arguments.output)
    # A failure's features include how the agent's next words score, so those are fitted and written first.
    for gather in (message_examples, failure_examples):
        for team in teams:
            with warehouse.reading(Project(Path(), arguments.states / team)) as db:
                for question, example in gather(team, db):
                    examples[question].append(example)
        for question in [question for question in examples if question not in fitted]:
            fitted[question] = fit(question, examples[question])
            for team in teams if arguments.held_out else ():
                held_out[team][question] = fit(question, [e for e in examples[question] if e.team != team])
            if held_out:
                print_figures(question, examples[question], held_out)
        write(arguments.output, fitted)
    for team, own in held_out.items():
        write(arguments.held_out / team, own)


if __name__ == "__main__":
    main()
