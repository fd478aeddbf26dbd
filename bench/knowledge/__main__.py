"""Times the search of a knowledge base beside Chroma's, on the same vectors.

Both run in the caller's process with their default settings, take a query's vector, and give the
ten best chunks with their text and source. Chroma has no hybrid search there.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import uvloop
from tabulate import tabulate

from bench import peers
from bench.knowledge import corpus, on_flowpen
from bench.loopback import loopback_only
from flowpen_core.settings import Settings

_TOP_N = 10
_KEY = "the-key-of-a-database-that-is-thrown-away"
_HEADERS = ("Chunks", "System", "Median ms", "p95 ms", "CPU ms", "Recall@10")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.knowledge", description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000], metavar="N")
    parser.add_argument("--rounds", type=int, default=3, help="how often each query is timed")
    systems = ["chroma", "sqlite", "postgres"]
    parser.add_argument("--systems", nargs="+", choices=systems, default=systems[:2])
    options = parser.parse_args()
    corpus.prepare()
    rows = []
    for size in options.sizes:
        data = corpus.load(size)
        for system in options.systems:
            with tempfile.TemporaryDirectory(prefix="bench-", dir=peers.HOME) as folder:
                results = _measure(system, Path(folder), data, options.rounds)
            for name, result in results.items():
                times = np.array(result["times"]) * 1000
                recall = None if "hybrid" in name else data.recall(result["found"])
                cpu = result["cpu_s"] * 1000 / len(times)
                rows.append((size, name, *np.percentile(times, [50, 95]), cpu, recall))
    print(tabulate(rows, _HEADERS, "github", floatfmt=("", "", ".2f", ".2f", ".2f", ".3f")))


def _measure(system: str, folder: Path, data: corpus.Corpus, rounds: int) -> dict[str, Any]:
    def on(database: str, url: str = "") -> dict[str, Any]:
        settings = Settings(str(folder), admin_key=_KEY, secret_key=_KEY, database_url=url)
        vectors, hybrid = uvloop.run(on_flowpen.measure(settings, data, _TOP_N, rounds, [0, 0.3]))
        return {f"Flowpen on {database}": vectors, f"Flowpen on {database}, hybrid": hybrid}

    if system == "sqlite":
        return on("SQLite")
    if system == "postgres":
        from tests.support.servers import Postgres

        with Postgres() as server:
            return on("PostgreSQL", server.new_database())
    peers.CHROMA.install()
    data.save(folder)
    script = Path(__file__).with_name("on_chroma.py")
    command = [peers.CHROMA.program("python"), "-I", *map(str, (script, folder, _TOP_N, rounds))]
    output = subprocess.check_output(loopback_only(command), env=peers.clean_environment(folder))
    return {"Chroma": json.loads(output)}


if __name__ == "__main__":
    main()
