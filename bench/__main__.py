"""Times Flowpen and its peers on the same flow files, one server at a time."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from bench import flows, lfx_process, peers, report
from bench.loopback import loopback_only
from bench.measures import MEASURES, SYSTEMS, Measure
from bench.scaled import ScaledOut
from bench.trial import FULL, QUICK, Trial
from tests.support.images import has_docker


def main() -> int:
    options = _parse_arguments()
    if not options.inside:
        _install_and_go_offline(options.systems)
    measures = [measure for measure in MEASURES if measure.name in options.measures]
    effort = QUICK if options.quick else FULL
    figures: report.Figures = {measure.name: {} for measure in measures}
    sound = True
    # The system's temporary folder may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=peers.HOME) as scratch:
        folder = Path(scratch)
        for case in (*flows.CASES, flows.AGENT):
            case.write(folder)
        lfx_process.close()
        for name in dict.fromkeys(options.systems):
            (folder / name).mkdir()
            with closing(SYSTEMS[name](folder / name, folder)) as system:
                sound &= _take(measures, Trial(system, effort), figures)
    summary = report.summarise(measures, figures, effort)
    options.json.write_text(json.dumps(summary, indent=2) + "\n")
    print(f"\n{report.table(summary)}\n\nSaved in {options.json}.")
    return 0 if sound else 1


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    systems, measures = list(SYSTEMS), [measure.name for measure in MEASURES]
    for flag, names in (("--systems", systems), ("--measures", measures)):
        parser.add_argument(flag, nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--quick", action="store_true", help="few calls, for a rough figure")
    parser.add_argument("--json", type=Path, default=peers.HOME / "bench.json", metavar="FILE")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    # Scaling out needs Docker, which not every machine has.
    usual = [name for name in systems if name != ScaledOut.name or has_docker()]
    options.systems, options.measures = options.systems or usual, options.measures or measures
    return options


def _install_and_go_offline(systems: Sequence[str]) -> None:
    peers.LFX.install()  # The flow files are built from it.
    for name in systems:
        SYSTEMS[name].install()
    command = loopback_only([sys.executable, "-m", "bench", "--inside", *sys.argv[1:]])
    os.execvp(command[0], command)


def _take(measures: Sequence[Measure], trial: Trial, figures: report.Figures) -> bool:
    """Take the measures that apply to one system. A failure leaves a gap, and the rest go on."""
    system, sound = trial.system, True
    for measure in measures:
        if system.name not in (measure.subject, *measure.targets):
            continue
        print(f"{system.name}: {measure.title}: ", end="", flush=True)
        try:
            figures[measure.name][system.name] = figure = measure.take(trial)
        except Exception as error:
            print(f"FAILED: {error!r}", flush=True)
            system.stop()
            if system.log.exists():
                print(system.log.read_text(errors="replace")[-2000:], file=sys.stderr)
            sound = False
        else:
            print(f"{figure:,.1f} {measure.unit}", flush=True)
    return sound


if __name__ == "__main__":
    sys.exit(main())
