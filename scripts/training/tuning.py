"""Fine-tunes the first layers of MiniLM on people's turns, and writes them as a quantised ONNX model."""

import random
import tempfile
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from transformers import AutoModel, AutoTokenizer

from memory_pipeline.models.classifier.model import Linear
from memory_pipeline.models.classifier.tuned_encoder import MODEL_FILE, SPECIAL_TOKENS, VOCABULARY_FILE, excerpt
from training.examples import Example

BASE = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 3
EPOCHS, BATCH, WARM_UP = 2, 32, 20
RATE, HEAD_RATE = 1.5e-4, 2e-3
WORD_DROPOUT = 0.05
# The last two outputs only help it learn, and are not exported.
LASTING, CARRIES, CLEARLY_LASTING, CORRECTION = range(4)


class Network(torch.nn.Module):
    """Gives log-odds for each token. Their mean over a turn or a sentence is that turn's or sentence's."""

    def __init__(self, words: list[str]):
        super().__init__()
        no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        base = AutoModel.from_pretrained(BASE, attn_implementation="eager", **no_dropout)
        # One token for each word, made of its pieces: the vocabulary shrinks sixfold and a turn gets shorter.
        pieces = AutoTokenizer.from_pretrained(BASE)(words, add_special_tokens=False)["input_ids"]
        table = base.embeddings.word_embeddings.weight.data
        rows = [table[ids].sum(0) / max(1, len(ids)) ** 0.5 for ids in pieces]
        self.words = torch.nn.Embedding.from_pretrained(
            torch.stack(rows) + base.embeddings.token_type_embeddings.weight[0].data
        )
        self.places = torch.nn.Embedding.from_pretrained(base.embeddings.position_embeddings.weight.data[:80])
        self.norm = base.embeddings.LayerNorm
        self.layers = base.encoder.layer[:LAYERS]
        self.head = torch.nn.Linear(table.shape[1], 4)
        self.head.bias.data.fill_(-1.5)

    def every_output(self, ids, mask=None):
        states = self.norm(self.words(ids) + self.places(torch.arange(ids.shape[1])))
        for layer in self.layers:
            states = layer(states, mask)
        return self.head(states)

    def forward(self, ids):
        return self.every_output(ids)[..., : CARRIES + 1]


def tune_encoder(examples: list[Example], sentence_model: Linear, allowed: set[str], folder: Path) -> None:
    torch.manual_seed(0)
    shuffler = random.Random(0)
    words = [*SPECIAL_TOKENS, *sorted(gram for gram in allowed if " " not in gram)]
    vocabulary = {word: place for place, word in enumerate(words)}
    rows = [
        (example, excerpt(example.units, [sentence_model.log_odds(f) for f in example.unit_features], vocabulary))
        for example in examples
    ]
    network = Network(words)
    body = [*network.norm.parameters(), *network.layers.parameters()]
    optimiser = torch.optim.AdamW(
        [{"params": body}, {"params": network.head.parameters(), "lr": HEAD_RATE}], RATE, fused=True
    )
    steps = EPOCHS * (len(rows) // BATCH + 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / WARM_UP, 1 - step / steps))
    for _ in range(EPOCHS):
        # Turns of about one length share a batch, so that little of it is padding.
        rows.sort(key=lambda row: len(row[1].ids) + 6 * shuffler.random())
        batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
        shuffler.shuffle(batches)
        for batch in batches:
            _loss(network, batch).backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    (folder / VOCABULARY_FILE).write_text("\n".join(words) + "\n", encoding="utf-8")
    _export(network.eval(), folder / MODEL_FILE)


def _loss(network: Network, batch):
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(read.ids) for _, read in batch], batch_first=True)
    present = ids > 0
    dropped = (torch.rand(ids.shape) < WORD_DROPOUT) & (ids >= len(SPECIAL_TOKENS))
    with torch.autocast("cpu", dtype=torch.bfloat16):
        mask = torch.where(present, 0.0, -1e4)[:, None, None, :]
        outputs = network.every_output(ids.masked_fill(dropped, SPECIAL_TOKENS.index("[UNK]")), mask).float()
    # Each term of the loss: a turn, the tokens to average over, the output, the truth and a weight.
    terms = []
    for row, (example, read) in enumerate(batch):
        whole = slice(0, len(read.ids))
        terms += [(row, whole, LASTING, example.grade > 0, 1.0), (row, whole, CLEARLY_LASTING, example.grade == 2, 0.5)]
        if example.correction is not None:
            terms.append((row, whole, CORRECTION, example.correction, 0.7))
        for place, span in read.spans.items():
            terms.append((row, span, CARRIES, place in example.carriers, len(read.spans) ** -0.5))
    rows, spans, heads, truths, weights = zip(*terms, strict=True)
    averaging = torch.zeros(len(terms), ids.shape[1])
    for term, span in enumerate(spans):
        averaging[term, span] = 1 / (span.stop - span.start)
    log_odds = (outputs[list(rows), :, list(heads)] * averaging).sum(1)
    return cross_entropy(log_odds, torch.tensor(truths).float(), torch.tensor(weights), reduction="sum") / (3 * BATCH)


def _export(network: Network, path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        full = Path(scratch, "full.onnx")
        sample = (torch.arange(8)[None],)
        torch.onnx.export(network, sample, full, input_names=["ids"], dynamic_axes={"ids": [1]}, dynamo=False)
        quantize_dynamic(full, path, per_channel=True, reduce_range=True)
