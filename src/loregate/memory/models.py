"""Loads a local embedding model: one that fastembed lists, a Hugging Face repository with ONNX weights, or a folder.

It imports nothing of loregate's, so that a benchmark can give a peer the same model.
"""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Model = Callable[[Sequence[str]], NDArray[np.float32]]

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MOST_TOKENS = 256
_POOLING = "1_Pooling/config.json"
_SMALL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", _POOLING]


def load_model(name: str) -> Model:
    """Downloads it into the Hugging Face cache if need be, showing progress."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when ONNX Runtime is imported
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    if Path(name).expanduser().is_dir():
        return _from_folder(Path(name).expanduser())
    if not name.startswith("Xenova/"):  # fastembed lists none of those, and takes half a second to import
        from fastembed import TextEmbedding
        from huggingface_hub.constants import HF_HUB_CACHE

        if name.lower() in {model["model"].lower() for model in TextEmbedding.list_supported_models()}:
            model = TextEmbedding(name, cache_dir=HF_HUB_CACHE, threads=1)
            return lambda texts: np.array(list(model.embed(list(texts), batch_size=1)), np.float32)
    return _from_folder(_download(name))


def _from_folder(folder: Path) -> Model:
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    if not (weights := _weights_in(folder)):
        raise FileNotFoundError(f"{folder} has none of: {', '.join(_WEIGHTS)}")
    first_token = (folder / _POOLING).exists() and _read(folder / _POOLING).get("pooling_mode_cls_token")
    settings = Tokenizer.from_file(folder / "tokenizer.json")
    settings.padding, settings.truncation = None, Truncation(max_length=_MOST_TOKENS)
    tokenizer = settings.compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would plan again for each length
    session = onnxruntime.InferenceSession(folder / weights, options, ["CPUExecutionProvider"])
    wanted = [each.name for each in session.get_inputs()]

    # One text at a time: a quantised model's result depends on what else is in the batch, and padding only costs.
    def embed(text: str) -> NDArray[np.float32]:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = session.run(None, {name: inputs[name] for name in wanted})[0][0]
        return np.asarray(tokens[0] if first_token else tokens.sum(axis=0), np.float32)

    return lambda texts: np.array([embed(text) for text in texts])


def _download(repository: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    for weights in _WEIGHTS:
        cached = [try_to_load_from_cache(repository, file) for file in (*_SMALL_FILES[:3], weights)]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
    for weights in _WEIGHTS:
        folder = Path(snapshot_download(repository, allow_patterns=[*_SMALL_FILES, weights]))
        if _weights_in(folder):
            break
    return folder


def _weights_in(folder: Path) -> str | None:
    return next((name for name in _WEIGHTS if (folder / name).exists()), None)


def _read(path: Path) -> dict[str, int]:
    return dict(json.loads(path.read_bytes()))
