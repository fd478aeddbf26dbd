"""`flowpen doctor`: starts a sandbox, and says what it found."""

import asyncio
import os
from argparse import Namespace

from flowpen_cli import output
from flowpen_core.settings import Settings
from flowpen_sandbox.doctor import diagnose


def main(options: Namespace) -> int:
    report = asyncio.run(diagnose(Settings.from_environment(os.environ).sandbox_options))
    if options.format == "json":
        output.print_json(report)
    elif not report.works:
        print(f"No sandbox works here.\n\n{report.remedy}")
    else:
        print(f"The {report.backend} sandbox works.\n")
        width = max(len(check.name) for check in report.checks)
        for check in report.checks:
            print(f"  {'yes' if check.in_force else 'NO ':3}  {check.name:{width}}  {check.detail}")
    return 0 if report.works else 1
