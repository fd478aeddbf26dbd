"""`flowpen check`: what each flow needs. It executes code only to load it, in a sandbox."""

import asyncio
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import TypeVar

from msgspec import Struct

from flowpen import formats
from flowpen.errors import Problem, Refusal
from flowpen.formats import NodeInfo
from flowpen.formats.library import Library
from flowpen.needs import Need
from flowpen.on_lfx import install_command
from flowpen.packages.missing import remedy_for
from flowpen_cli import components, files, output, scripts
from flowpen_core.errand import Perform
from flowpen_core.prepared import PreparedFlow
from flowpen_core.providers import describe
from flowpen_core.settings import Settings

T = TypeVar("T")


class Report(Struct):
    file: str
    format: str | None = None
    runnable: bool = False
    """Whether the flow would run once its needs are supplied."""
    problems: list[Problem] = []
    warnings: list[Problem] = []
    needs: list[Need] = []
    nodes: list[NodeInfo] = []


def main(options: Namespace) -> int:
    reports = [_report(path) for path in options.files]
    if options.format == "json":
        output.print_json(reports)
    else:
        output.write("".join(map(_as_text, reports)))
    return 0 if all(report.runnable for report in reports) else 1


def _report(path: str) -> Report:
    report = Report(path)
    try:
        content = files.read(path)
        if files.is_script(path):
            content = _with_sandbox(partial(scripts.file_built_by, content))
        source = formats.load(content)
        if source.named:
            source = formats.load(content, _library())
        report.format, report.nodes = source.format, source.nodes
        report.needs = PreparedFlow.of(source).needs
        report.runnable, report.warnings = True, list(source.warnings)
    except Refusal as refusal:
        report.problems = refusal.problems
    return report


@cache
def _library() -> Library:
    return _with_sandbox(partial(components.load_library, Settings.from_environment(os.environ)))


def _with_sandbox(work: Callable[[Perform], Awaitable[T]]) -> T:
    from flowpen_cli.local import LocalRunner
    from flowpen_worker.executor import open_executor

    async def work_with_runner() -> T:
        settings = Settings.from_environment(os.environ)
        async with open_executor(settings) as executor:
            return await work(LocalRunner.create(executor, settings, {}, []).perform)

    return asyncio.run(work_with_runner())


def _as_text(report: Report) -> str:
    counts = Counter(node.runs_as for node in report.nodes)
    nodes = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    about = f" ({report.format}; nodes: {nodes or 'none'})" if report.format else ""
    lines = [f"{report.file}: {'runnable' if report.runnable else 'cannot run'}{about}"]
    lines += [f"  problem: {problem}" for problem in report.problems]
    lines += [f"  warning: {warning}" for warning in report.warnings]
    lines += dict.fromkeys(f"  needs {_describe(need)}" for need in report.needs)
    lines += [f"  custom code: {node.id}" for node in report.nodes if node.runs_as == "custom"]
    return "\n".join(lines) + "\n"


def _describe(need: Need) -> str:
    if need.kind == "model" and need.model:
        return describe(need.model)
    if need.kind == "package":
        return f"the module '{need.name}'; {remedy_for(need.name)}"
    if need.kind == "lfx":
        what = f"Langflow's {need.component}" if need.component else f"the code of '{need.node}'"
        return f"lfx for {what}; the operator installs it with `{install_command(need.name)}`"
    text = f"the {need.kind} '{need.name}'" + (" (optional)" if need.optional else "")
    if need.kind == "knowledge" and need.title:
        return f"{text}, for the node '{need.title}'"
    return f"{text}, which the code of '{need.node}' can read" if need.enters_code else text
