"""Figures, and their ratios against the targets, as a table and as JSON."""

import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import psutil
from tabulate import tabulate

from bench.measures import Measure
from bench.peers import VERSION
from bench.trial import Effort

Figures = dict[str, dict[str, float]]
"""By measure, then by system."""


def summarise(measures: Sequence[Measure], figures: Figures, effort: Effort) -> dict[str, Any]:
    machine = {
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "platform": platform.platform(),
        "python": platform.python_version(),
    }
    results = [_result(measure, figures[measure.name]) for measure in measures]
    return {"machine": machine, "peers": VERSION, "effort": asdict(effort), "results": results}


def table(summary: dict[str, Any]) -> str:
    results = [result for result in summary["results"] if result["figures"]]
    systems = dict.fromkeys(name for result in results for name in result["figures"])
    rows = [[result["title"], *(_cell(result, name) for name in systems)] for result in results]
    return tabulate(rows, ["", *systems], tablefmt="github")


def _result(measure: Measure, figures: dict[str, float]) -> dict[str, Any]:
    against = {}
    for peer, target in measure.targets.items():
        if measure.subject in figures and peer in figures:
            ratio = measure.ratio(figures[measure.subject], figures[peer])
            against[peer] = {"ratio": ratio, "target": target, "met": target and ratio >= target}
    names = {"name": measure.name, "title": measure.title, "unit": measure.unit}
    names |= {"at_most": measure.at_most, "at_least": measure.at_least}
    return names | {"figures": figures, "against": against}


def _cell(result: dict[str, Any], system: str) -> str:
    if system not in result["figures"]:
        return ""
    text = f"{result['figures'][system]:,.1f} {result['unit']}"
    if most := result["at_most"]:
        text += f" ({'within' if result['figures'][system] <= most else 'OVER'} {most})"
    if least := result["at_least"]:
        text += f" ({'meets' if result['figures'][system] >= least else 'MISSES'} {least})"
    if against := result["against"].get(system):
        text += f": {against['ratio']:.1f}x"
        if against["target"]:
            text += f" ({'meets' if against['met'] else 'MISSES'} {against['target']}x)"
    return text
