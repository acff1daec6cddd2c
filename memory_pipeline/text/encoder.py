"""Sentence vectors from a small local model. The model is downloaded once; no text is ever sent."""

import json
import os
from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_pipeline import locations
from memory_pipeline.errors import UserError
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.bookkeeping import Embedding
from memory_pipeline.text.ids import content_id

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
FOLDER_VARIABLE = "MEMORY_PIPELINE_ENCODER"
DIMENSIONS = 384
_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_MAX_TOKENS = 96

Vectors = NDArray[np.float32]


def embed(texts: Sequence[str], db: Database | None = None) -> Vectors:
    """A unit vector for each text. With a writable `db`, vectors are kept there and computed only once.

    The model knows English. Text in other scripts all looks alike to it, so compare their terms as well.
    """
    keys = [content_id(MODEL, text) for text in texts]
    kept = "SELECT text_hash, vector FROM embeddings WHERE text_hash IN (SELECT unnest(?))"
    known: dict[str, bytes] = dict(db.tuples(kept, [keys])) if db and keys else {}
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
    computed = {key: _encode(text) for key, text in missing.items()}
    if db:
        db.insert([Embedding(text_hash=key, vector=vector) for key, vector in computed.items()])
    known |= computed
    packed = np.frombuffer(b"".join(known[key] for key in keys), dtype=np.float16)
    return packed.reshape(len(keys), DIMENSIONS).astype(np.float32)


def encoder_folder() -> Path:
    """The folder that holds the model, downloading it if need be."""
    folder = _folder()
    for name in (_TOKENIZER, _WEIGHTS):
        if not (folder / name).exists():
            _download(name, folder)
    return folder


def vocabulary() -> Container[str]:
    """The words that the model knows whole: some twenty thousand common English ones."""
    return frozenset(json.loads((encoder_folder() / _TOKENIZER).read_bytes())["model"]["vocab"])


def is_present() -> bool:
    return all((_folder() / name).exists() for name in (_TOKENIZER, _WEIGHTS))


def _folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or Path(locations.data_dir(), "encoder"))


def _download(name: str, folder: Path) -> None:
    os.environ["HF_HUB_DISABLE_XET"] = "1"  # That client keeps a cache and logs in the home folder.
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        # With no network this fails at once, where the download would try again for half a minute.
        get_hf_file_metadata(hf_hub_url(MODEL, name, revision=REVISION), token=False)
        hf_hub_download(MODEL, name, revision=REVISION, local_dir=folder, token=False)
    except Exception as error:
        raise UserError(
            f"The embedding model {MODEL} (23 MB) is not in {folder} and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Connect and run again, or set {FOLDER_VARIABLE} to a folder that holds its "
            f"{_WEIGHTS} and {_TOKENIZER}. Nothing was lost."
        ) from error


def onnx_session(path: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows' own tracing does not heed ORT_DISABLE_TELEMETRY.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


@cache
def _model() -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    folder = encoder_folder()
    try:
        tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        session = onnx_session(folder / _WEIGHTS)
    except Exception as error:
        raise UserError(f"The embedding model in {folder} is damaged. Delete that folder and run again.") from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    return tokenizer, session


def _encode(text: str) -> bytes:
    # One text at a time: the quantised model scales by its batch, so a batch would make a vector depend on others.
    tokenizer, session = _model()
    ids = np.array([tokenizer.encode(text[: _MAX_TOKENS * 12]).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return bytes((mean / np.linalg.norm(mean)).astype(np.float16).tobytes())
