"""Damages flow files at random for a while. Each must be read, or refused with a message."""

import argparse
import json
import random
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from flowpen import formats
from flowpen.errors import Refusal
from flowpen.formats.embedded_secrets import without_secrets
from flowpen.needs import needs_of

_SLOW_S = 2
_JUNK: list[Any] = [None, True, False, 0, -1, 1.5, 10**30, 1e300, "", " ", "x", "0", "-1", "1e999"]
_JUNK += ["\0", "é" * 300, "9" * 5000, [], [None], [""], [[]], [{}], {}, {"": {}}, {"id": 1}]
# What references and templates are made of, in each of the formats.
_PIECES = ["{{", "}}", "{", "}", "{{#", "#}}", "{%", "%}", "sys.", "env.", "@", "??", "[0]", "²"]
_PIECES += [*".:[]()\"'\\$,/ \n\0", "9" * 5000]

Place = tuple[Any, Any]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.fuzz", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="with flows of any format")
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the files that show a fault")
    options = parser.parse_args()
    if not (sound := [each for folder in options.folders for each in _documents(folder)]):
        parser.error("those folders hold no flows")
    dice, outcomes, faults = random.Random(options.seed), Counter[str](), dict[str, bytes]()
    while time.process_time() < options.seconds:
        content, began = damaged(dice.choice(sound), dice), time.process_time()
        try:
            outcomes[outcome(content)] += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            faults[f"{type(error).__name__} at {frame.filename}:{frame.lineno}"] = content
            outcomes["faults"] += 1
        if time.process_time() - began > _SLOW_S:
            faults[f"file {outcomes.total():,} took over {_SLOW_S} s"] = content
    for number, (fault, content) in enumerate(faults.items()):
        print(f"{number}: {fault}")
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            (options.keep / f"{number}.json").write_bytes(content)
    counts = ", ".join(f"{count:,} {name}" for name, count in outcomes.most_common())
    print(f"Damaged copies of {len(sound)} flows: {counts}.")
    sys.exit(bool(faults))


def outcome(content: bytes) -> str:
    """Reads it as an upload is read. Any exception is a fault of ours."""
    try:
        cleaned = without_secrets(content, lambda name, secret: "V")
        needs_of(formats.load(cleaned.content).lower(), ())
    except Refusal as refusal:
        if not refusal.problem.message.encode():
            raise ValueError("the refusal is blank") from refusal
        return "refused"
    return "read"


def damaged(document: Any, dice: random.Random) -> bytes:
    document = deepcopy(document)
    for _ in range(dice.choice([1, 1, 2, 4])):
        if places := list(_places(document)):
            dice.choice(_HARMS)(places, dice)
    content = json.dumps(document).encode()
    if dice.random() < 0.05:
        at = dice.randrange(len(content))
        return content[:at] + dice.randbytes(dice.randrange(3)) + content[at + 1 :]
    return content


def _spoil(places: list[Place], dice: random.Random) -> None:
    holder, key = dice.choice(places)
    holder[key] = deepcopy(dice.choice(_JUNK))


def _drop(places: list[Place], dice: random.Random) -> None:
    holder, key = dice.choice(places)
    del holder[key]


def _mix_up(places: list[Place], dice: random.Random) -> None:
    """A value from a like place passes the checks of type, and makes cycles and twin ids."""
    holder, key = dice.choice(places)
    other, other_key = dice.choice([each for each in places if each[1] == key])
    holder[key] = deepcopy(other[other_key])


def _repeat(places: list[Place], dice: random.Random) -> None:
    if items := [(holder, key) for holder, key in places if isinstance(holder, list)]:
        holder, key = dice.choice(items)
        holder.append(deepcopy(holder[key]))


def _garble(places: list[Place], dice: random.Random) -> None:
    texts = [(holder, key) for holder, key in places if isinstance(holder[key], str)]
    templates = [(holder, key) for holder, key in texts if "{" in holder[key]]
    if texts:
        holder, key = dice.choice(dice.choice([texts, templates or texts]))
        text = holder[key]
        at = dice.randint(0, len(text))
        noise = "".join(dice.choices(_PIECES, k=dice.randrange(4)))
        holder[key] = text[:at] + noise + text[at + dice.randrange(3) :]


_HARMS: list[Callable[[list[Place], random.Random], None]]
_HARMS = [_spoil, _drop, _mix_up, _repeat, _garble]


def _places(value: Any) -> Iterator[Place]:
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from _places(inner)


def _documents(folder: Path) -> Iterator[Any]:
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".json", ".yaml", ".yml"):
            with suppress(Refusal):
                formats.from_document(formats.parse(content := path.read_bytes()))
                yield formats.parse(content)


if __name__ == "__main__":
    main()
