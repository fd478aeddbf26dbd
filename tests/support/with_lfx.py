"""An installation that has lfx. The shared one must go on lacking it."""

import subprocess
from contextlib import contextmanager

from bench.peers import LFX
from tests.support import oracle
from tests.support.service import FLOWPEN, PATIENCE_S, Service, require_sandbox

# No component of these tests imports them, and they are a third of the set.
_UNUSED = (
    *("onnxruntime", "magika", "uvloop", "setuptools", "openpyxl", "watchfiles", "google"),
    *("openai", "langchain_openai", "lfx_openai", "tiktoken", "gunicorn", "httptools"),
)


def flowpen(service, *arguments, expect=0):
    """Runs the command beside the server, with its settings."""
    done = subprocess.run(
        [*FLOWPEN, *map(str, arguments)],
        env=service.environment,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE_S,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


def _lfx_environment(folder):
    oracle.require()
    (site,) = LFX.folder.glob("lib/*/site-packages")
    (own := folder / site.relative_to(LFX.folder)).mkdir(parents=True)
    for each in site.iterdir():
        if not each.name.startswith(_UNUSED):
            (own / each.name).symlink_to(each)
    return folder


@contextmanager
def serving_lfx(folder, **settings):
    require_sandbox()
    with Service(folder, DRAIN_S=0, **settings) as service:
        service.flowpen = lambda *arguments, **options: flowpen(service, *arguments, **options)
        assert "lfx==1.13.0" in service.flowpen(
            "lfx", "install", "--from", _lfx_environment(folder)
        )
        yield service
