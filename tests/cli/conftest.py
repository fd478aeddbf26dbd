import subprocess

import pytest

from tests.support.service import FLOWPEN, PATIENCE_S, environment, require_sandbox


@pytest.fixture
def flowpen(tmp_path):
    """Runs the command to its end. Capital keywords are settings."""
    require_sandbox()

    def run(*arguments, stdin="", expect=0, **settings):
        done = subprocess.run(
            [*FLOWPEN, *map(str, arguments)],
            input=stdin,
            env=environment(tmp_path / "data", **settings),
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
