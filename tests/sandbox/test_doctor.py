import gc

import pytest

from flowpen_sandbox.backends import Options
from flowpen_sandbox.doctor import diagnose


async def test_the_report_comes_from_a_real_sandbox(report):
    assert (report.backend, report.remedy) == ("bubblewrap", None)
    missing = {check.name for check in report.checks if not check.in_force}
    assert missing <= {"cgroup", "landlock", "signals"}
    assert {"user", "network", "seccomp", "memory"} <= {check.name for check in report.checks}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
async def test_without_bubblewrap_the_remedy_is_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    report = await diagnose(Options())
    assert not report.works
    assert "install -y bubblewrap" in report.remedy
    assert "Or use Docker. No Docker engine answers" in report.remedy
    gc.collect()  # Docker's SDK leaves a socket that failed to connect to the collector.


async def test_a_bubblewrap_that_fails_is_quoted(monkeypatch, tmp_path, report):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: Unknown option --x' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    failed = await diagnose(Options("bubblewrap"))
    assert not failed.works
    assert "Unknown option --x" in failed.remedy
    assert "Upgrade" in failed.remedy


async def test_an_unknown_backend_is_refused_by_name():
    assert "no sandbox backend 'chroot'" in (await diagnose(Options("chroot"))).remedy
