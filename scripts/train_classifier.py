"""Trains the built-in classifier and prints its figures on unseen teams. docs/contributing.md says how to run it."""

import argparse
import tempfile
from pathlib import Path

import msgspec
import numpy as np
from training.examples import DATA, MADE_UP, Corpus, Example, load_corpus
from training.figures import print_figures, score
from training.linear import fit_blend, fit_messages, fit_sentences

from memory_pipeline.models.classifier.model import (
    ENCODED,
    SHIPPED,
    WEIGHTS_FILE,
    Blend,
    Classifier,
    SpeakerModel,
    expected_yield,
    unit_signals,
)
from memory_pipeline.models.tiers import Speaker

# The share of the text that the screen passes on, for the teams that it was calibrated on.
TEXT_SHARES: dict[Speaker, float] = {"human": 0.395, "agent": 0.26}


def fit(corpus: Corpus, speaker: Speaker, fold: str | None, folder: Path, keep_encoder: bool) -> Classifier:
    """An uncalibrated classifier that has seen nothing of `fold`."""
    examples = [e for e in corpus.examples if e.passage.speaker == speaker and e.fold != fold]
    allowed = corpus.common_grams(fold)
    model = SpeakerModel(fit_sentences(examples, allowed), fit_messages(examples, allowed), {}, 0.0)
    if speaker == "human":
        model.blends[ENCODED] = Blend(0.0, {})
        if not keep_encoder:
            from training.tuning import tune_encoder

            tune_encoder(examples, model.sentence, allowed, folder)
    return Classifier(model, folder)


def calibrate(classifier: Classifier, examples: list[Example], text_share: float) -> None:
    """Fits the blends and the threshold on signals that came from models which had not seen these examples."""
    model = classifier.model
    signals = [e.signals for e in examples]
    model.blends["lasting"] = fit_blend(signals, [e.grade > 0 for e in examples], [*model.message, "sentence"])
    if encoded := [e for e in examples if "encoder" in e.signals]:
        names = [*model.message, "encoder", "encoder sentence"]
        model.blends[ENCODED] = fit_blend([e.signals for e in encoded], [e.grade > 0 for e in encoded], names)
    if "correction" in model.message:
        model.blends["correction"] = fit_blend(signals, [e.correction for e in examples], list(model.message))
    per_unit = [
        row for e in examples for row in unit_signals(e.passage, e.units, e.unit_log_odds, classifier.scores(e.signals))
    ]
    carries = [place in e.carriers for e in examples for place in range(len(e.units))]
    model.blends["unit"] = fit_blend(per_unit, carries, list(per_unit[0]))
    yields = np.array([expected_yield(e.passage, classifier.scores(e.signals).p_lasting) for e in examples])
    order = np.argsort(-yields)
    sent = np.cumsum([len(examples[place].passage.sent) for place in order])
    budget = text_share * sum(len(e.passage.text) for e in examples)
    model.least_yield = round(float(yields[order[min(np.searchsorted(sent, budget), len(order) - 1)]]), 5)


def train(corpus: Corpus, folders: dict[str | None, Path], keep_encoders: bool) -> None:
    """`folders` says where each team's held-out classifier goes, and under None the one that has seen every team."""
    models: dict[str | None, dict[Speaker, SpeakerModel]] = {fold: {} for fold in folders}
    for speaker, text_share in TEXT_SHARES.items():
        classifiers = {fold: fit(corpus, speaker, fold, folder, keep_encoders) for fold, folder in folders.items()}
        real = [e for e in corpus.examples if e.passage.speaker == speaker and e.team != MADE_UP and not e.machine]
        for example in real:
            example.signals, example.unit_log_odds = classifiers[example.fold].signals(example.passage, example.units)
        for fold, classifier in classifiers.items():
            calibrate(classifier, [e for e in real if e.fold != fold], text_share)
            models[fold][speaker] = classifier.model
        print_figures(f"{speaker.title()} messages", [score(classifiers[e.fold], e) for e in real if e.fold == e.team])
    for fold, folder in folders.items():
        (folder / WEIGHTS_FILE).write_bytes(msgspec.json.encode(models[fold]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path, help="holds a folder of transcripts for each team in data/labels")
    parser.add_argument("--output", type=Path, default=SHIPPED, help="where the classifier goes (default: the package)")
    parser.add_argument("--held-out", type=Path, help="keep each team's held-out classifier in a folder under this")
    parser.add_argument("--keep-encoders", action="store_true", help="reuse the encoders that are in those folders")
    arguments = parser.parse_args()
    teams = sorted(
        folder.name for folder in (DATA / "labels").iterdir() if (arguments.transcripts / folder.name).is_dir()
    )
    if len(teams) < 4:
        parser.error(f"{arguments.transcripts} must hold folders named as at least four teams in data/labels")
    if arguments.keep_encoders and not arguments.held_out:
        parser.error("--keep-encoders needs the --held-out folder of an earlier run")
    with tempfile.TemporaryDirectory() as scratch:
        folders = {team: Path(arguments.held_out or scratch, team) for team in teams} | {None: arguments.output}
        for folder in folders.values():
            folder.mkdir(parents=True, exist_ok=True)
        train(load_corpus(arguments.transcripts, teams), folders, arguments.keep_encoders)


if __name__ == "__main__":
    main()
