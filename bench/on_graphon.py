"""Runs Dify apps on graphon, in its own Python: one `{app, inputs}` a line, and one answer each.

The time covers building the graph and running it, but not reading YAML, which a server does once.
"""

import json
import logging
import sys
import time

from graphon.dsl import importer, loads


def run(app, inputs):
    text = json.dumps(app)
    start = time.perf_counter()
    try:
        *_, last = loads(text, start_inputs=inputs).run()
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    seconds = time.perf_counter() - start
    outputs = {name: value for name, value in last.outputs.items() if name != "files"}
    return {"outputs": outputs, "seconds": seconds}


if __name__ == "__main__":
    logging.disable()
    importer._parse_yaml = json.loads
    for line in sys.stdin:
        print(json.dumps(run(**json.loads(line))), flush=True)
