"""Reads the command line. Each command's module is imported only when it is the one asked for."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NoReturn

from flowpen.errors import BadInput, FlowpenError
from flowpen_cli import output

_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message} (see `{self.prog} --help`)", code="invalid_usage")


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(prog="flowpen", description="Run untrusted LLM flows in a sandbox.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, summary: str) -> _Parser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    run = command("run", "run one flow in a sandbox")
    run.epilog = "Models come from OPENAI_API_KEY and OPENAI_BASE_URL; OPENAI_MODEL replaces them."
    run.add_argument("flow", metavar="FLOW", nargs="?", help="a flow file, or a Python script")
    run.add_argument("text", metavar="TEXT", nargs="?", help="the message for its chat input")
    for flags, metavar, summary in (
        (["-i", "--input"], "NAME=VALUE", "a named input"),
        (["--var"], "NAME=VALUE", "a variable that the flow refers to"),
        (["--answer"], "JSON", 'for the next pause: {"inputs": {...}, "action": "..."}'),
        (["--with"], "REQUIREMENT", "a package for the flow's code, or a file that lists some"),
        (["--allow-host"], "HOST:PORT", "lets the flow's code reach this address"),
    ):
        run.add_argument(*flags, metavar=metavar, help=summary, action="append", default=[])
    run.add_argument("--session", metavar="ID", help="the conversation to continue")
    run.add_argument("--format", choices=["text", "json", "message", "result"], default="text")
    source = run.add_mutually_exclusive_group()
    source.add_argument("--stdin", action="store_true", help="read the flow from standard input")
    source.add_argument("--flow-json", metavar="JSON", help="the flow itself")

    serve = command("serve", "start the service")
    serve.add_argument("folder", metavar="FOLDER", nargs="?", help="flows for the tenant `default`")
    worker = command("worker", "take runs from the queue in Redis")
    worker.epilog = "Its port serves only /health, /health/ready and /metrics."
    for each, port in (serve, 7860), (worker, 7861):
        each.add_argument("--host", metavar="H", default="127.0.0.1", help="default: %(default)s")
        each.add_argument(
            "--port", metavar="P", type=int, default=port, help="default: %(default)s"
        )

    db = command("db", "upgrade the database, or move one from SQLite to PostgreSQL")
    db.add_argument("action", choices=["upgrade", "move"], nargs="?", default="upgrade")

    check = command("check", "say what each flow needs, and whether it can run")
    check.add_argument("files", metavar="FILE", nargs="+")

    doctor = command("doctor", "say which sandbox works here, and which limits are in force")
    for each in check, doctor:
        each.add_argument("--format", choices=["text", "json"], default="text")

    image = command("image", "build the image for sandboxes that are containers")
    image.add_argument("--tag", metavar="NAME", help="default: the name that Flowpen looks for")
    image.add_argument("--base", metavar="IMAGE", help="one with Debian and Python 3.11 or later")
    image.add_argument("--network", metavar="NAME", help="Docker's network for the build")

    lfx = command("lfx", "install the real lfx, which runs Langflow's long tail")
    lfx.add_argument("action", choices=["show", "install", "remove"], nargs="?", default="show")
    lfx.add_argument("packages", metavar="REQUIREMENT", nargs="*", help="a bundle or a package")
    lfx.add_argument("--from", dest="source", metavar="VENV", help="take what this has installed")

    mcp = command("mcp", "serve the flow builder over stdio")
    mcp.epilog = "It relays to a running server, with the key in FLOWPEN_KEY."
    mcp.add_argument("--url", help="the server; default: FLOWPEN_URL, or http://127.0.0.1:7860")

    command("rotate-key", "encrypt the stored secrets with a new key")
    command("schema", "print the JSON Schema of a flow file")
    return parser, dict(commands.choices)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's may not hold a flow's text.
    try:
        return _dispatch(arguments)
    except FlowpenError as error:
        output.print_error(error, as_json=_wants_json(arguments))
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _dispatch(arguments: Sequence[str]) -> int:
    parser, commands = _parsers()
    if not arguments or arguments[0] not in commands:
        if parser.parse_args(arguments).version:
            from importlib.metadata import version

            print(f"flowpen {version('flowpen')}")
        else:
            parser.print_help()
        return 0
    options = commands[arguments[0]].parse_intermixed_args(arguments[1:])
    for argument in arguments:
        try:
            argument.encode()
        except UnicodeError:
            raise BadInput(f"the argument {argument!r} is not UTF-8 text") from None
    # Imports make many objects and no garbage, so collecting meanwhile only costs time.
    gc.disable()
    command = importlib.import_module(f"flowpen_cli.{arguments[0].replace('-', '_')}")
    gc.freeze()
    gc.enable()
    status: int = command.main(options)
    return status


def _wants_json(arguments: Sequence[str]) -> bool:
    """Found without the parser, whose own errors must honour it too."""
    words = " ".join(arguments).replace("=", " ").split()
    return any(
        flag == "--format" and value in ("json", "message") for flag, value in pairwise(words)
    )
