"""A sentence-embedding model that runs in the worker, on ONNX Runtime.

Only the operator names such models. A tenant's text meets nothing but the tokenizer.
"""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer, Truncation

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_USUAL_TOKENS = 512
_PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage")}


class LocalModel:
    """It follows the settings that sentence-transformers saves with a model, if they are there."""

    def __init__(self, source: str) -> None:
        """`source` is a folder, or a name on the Hugging Face hub, which may end in @revision."""
        self._folder = folder = _folder_of(source)
        weights = next((folder / each for each in _WEIGHTS if (folder / each).exists()), None)
        if not (weights and (vocabulary := folder / "tokenizer.json").exists()):
            raise FileNotFoundError("it needs onnx/model.onnx, or model.onnx, and tokenizer.json")
        options = SessionOptions()
        options.intra_op_num_threads = 1  # The other cores are for runs.
        self._session = InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = {each.name for each in self._session.get_inputs()}
        self._tokenizer = Tokenizer.from_file(str(vocabulary)).compile()
        most = self._settings("sentence_bert_config.json").get("max_seq_length", _USUAL_TOKENS)
        self._truncation = Truncation(max_length=most)
        self._pools_first = self._settings("1_Pooling/config.json").get("pooling_mode_cls_token")
        self._prompts = self._settings("config_sentence_transformers.json").get("prompts") or {}

    def embed(self, text: str, purpose: Literal["document", "query"]) -> list[float]:
        """One at a time: on one core, a batch would only add padding."""
        prompt = next(filter(None, map(self._prompts.get, _PROMPT_NAMES[purpose])), "")
        tokens = self._tokenizer.encode(prompt + text, padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        if states.ndim > 1:
            states = states[0] if self._pools_first else states.mean(axis=0)
        vector: list[float] = states.tolist()
        return vector

    def _settings(self, name: str) -> dict[str, Any]:
        return json.loads(path.read_bytes()) if (path := self._folder / name).exists() else {}


def _folder_of(source: str) -> Path:
    if source.startswith("/"):
        return Path(source)
    name, _, revision = source.partition("@")
    disable_progress_bars()
    wanted = ["*.json", *(f"{each}*" for each in _WEIGHTS)]
    return Path(snapshot_download(name, revision=revision or None, allow_patterns=wanted))
