"""Loads a local embedding model: one that fastembed lists, a Hugging Face repository with ONNX weights, or a folder."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Model = Callable[[Sequence[str]], NDArray[np.float32]]

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_SMALL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", _POOLING]


def load_model(name: str) -> Model:
    """Downloads it into the Hugging Face cache if need be, showing progress."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when ONNX Runtime is imported
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub.constants import HF_HUB_CACHE

    listed = {model["model"].lower() for model in TextEmbedding.list_supported_models()}
    if name.lower() in listed:
        model = TextEmbedding(name, cache_dir=HF_HUB_CACHE, threads=1)
    else:
        folder = Path(name).expanduser() if Path(name).expanduser().is_dir() else _download(name)
        if not (weights := _weights_in(folder)):
            raise FileNotFoundError(f"{name} has none of: {', '.join(_WEIGHTS)}")
        first_token = (folder / _POOLING).exists() and _read(folder / _POOLING).get("pooling_mode_cls_token")
        alias = f"folder:{folder}"
        if alias.lower() not in listed:
            pooling = PoolingType.CLS if first_token else PoolingType.MEAN
            size = _read(folder / "config.json")["hidden_size"]
            TextEmbedding.add_custom_model(alias, pooling, True, ModelSource(hf=name), size, weights)
        model = TextEmbedding(alias, cache_dir=HF_HUB_CACHE, threads=1, specific_model_path=str(folder))
    # One text at a time: a quantised model's result depends on what else is in the batch, and padding only costs.
    return lambda texts: np.array(list(model.embed(list(texts), batch_size=1)), np.float32)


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
