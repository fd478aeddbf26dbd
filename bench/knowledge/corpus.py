"""Real sentences with a real model's vectors, made once and kept under `.peers/`.

The sentences are from the docstrings of Python's library and of installed packages. Embedding
100,000 would take too long, so each chunk past the first 10,000 joins three sentences that stand
near each other, and its vector is a random blend of theirs. The queries are other sentences.
"""

import ast
import json
import os
import re
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import peers

MODEL = "Xenova/all-MiniLM-L6-v2"
_REAL, _QUERIES, _NEIGHBOURHOOD = 10_000, 200, 300
_PACKAGES = ("sqlalchemy", "pandas", "numpy", "redis")
_KEPT = peers.HOME / "sentences.npz"


@dataclass
class Corpus:
    texts: list[str]
    vectors: np.ndarray
    questions: list[str]
    queries: np.ndarray

    def recall(self, found: list[list[int]]) -> float:
        """The share of the truly nearest chunks that was found."""
        nearest = np.argsort(self.queries @ self.vectors.T)[:, -len(found[0]) :]
        return float(np.mean([np.isin(*pair) for pair in zip(nearest, found, strict=True)]))

    def save(self, folder: Path) -> None:
        (folder / "texts.json").write_text(json.dumps(self.texts))
        np.savez(folder / "vectors.npz", vectors=self.vectors, queries=self.queries)


def prepare() -> None:
    if _KEPT.exists():
        return
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from flowpen_worker.knowledge.local_model import LocalModel

    print(f"Embedding {_REAL + _QUERIES:,} sentences with {MODEL}, once.", flush=True)
    found, model = list(dict.fromkeys(_sentences())), LocalModel(MODEL)
    texts = [found[at] for at in np.linspace(0, len(found) - 1, _REAL + _QUERIES, dtype=int)]
    vectors = _unit(np.array([model.embed(text, "document") for text in texts]))
    np.savez(_KEPT, texts=texts, vectors=vectors)


def load(size: int) -> Corpus:
    kept, random = np.load(_KEPT), np.random.default_rng(0)
    texts, vectors = kept["texts"], kept["vectors"]
    is_query = random.permutation(len(texts)) < _QUERIES
    own, real = texts[~is_query].tolist(), vectors[~is_query]
    more = max(0, size - _REAL)
    starts = random.integers(_REAL - _NEIGHBOURHOOD, size=(more, 1))
    picks = starts + random.integers(_NEIGHBOURHOOD, size=(more, 3))
    blends = np.einsum("np,npd->nd", random.dirichlet([2, 2, 2], more).astype("f"), real[picks])
    return Corpus(
        texts=(own + [" ".join(own[at] for at in three) for three in picks])[:size],
        vectors=np.concatenate([real, _unit(blends)])[:size],
        questions=texts[is_query].tolist(),
        queries=vectors[is_query],
    )


def _sentences() -> Iterator[str]:
    library, installed = (Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib"))
    files = [*library.glob("*.py"), *(p for n in _PACKAGES for p in (installed / n).rglob("*.py"))]
    for file in sorted(file for file in files if "tests" not in file.parts):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                prose = " ".join((ast.get_docstring(node) or "").split())
                yield from re.findall(r"[A-Z][\w ,'()`-]{40,160}\.", prose)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
