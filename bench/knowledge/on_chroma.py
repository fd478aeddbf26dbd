"""Run by Chroma's own Python: stores a folder's corpus, and prints how each query went."""

import json
import sys
import time
from pathlib import Path

import chromadb
import numpy as np

folder, top_n, rounds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
texts, saved = json.loads((folder / "texts.json").read_text()), np.load(folder / "vectors.npz")
vectors, queries = saved["vectors"], saved["queries"]

client = chromadb.PersistentClient(folder / "chroma", chromadb.Settings(anonymized_telemetry=False))
collection = client.create_collection(
    "bench", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
)
for start in range(0, len(texts), 5000):
    numbers = range(start, min(start + 5000, len(texts)))
    collection.add(
        ids=[str(number) for number in numbers],
        embeddings=vectors[start : numbers.stop],
        documents=texts[start : numbers.stop],
        metadatas=[{"document": str(number // 1000)} for number in numbers],
    )


def ask(query):
    began = time.perf_counter()
    found = collection.query(query_embeddings=[query], n_results=top_n)
    return time.perf_counter() - began, [int(each) for each in found["ids"][0]]


found = [ask(query)[1] for query in queries]
began = time.process_time()
times = [ask(query)[0] for _ in range(rounds) for query in queries]
print(json.dumps({"found": found, "times": times, "cpu_s": time.process_time() - began}))
