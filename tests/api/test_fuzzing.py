import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.test_every_route import furnish
from tests.support.service import OPERATOR_KEY, Service
from tests.support.tiers import RUNS_ALL

# The operator's key gets a 403 from the rest, before a body is read.
PATHS = {
    "admin": "^/",
    "operator": "^/api/v1/(tenants|lent-providers|policy|usage|audit|catalog|workers)",
}
# The sweep over each field's edge cases takes minutes.
PHASES, EXAMPLES = ("coverage,fuzzing", "30") if RUNS_ALL else ("fuzzing", "5")


@pytest.mark.parametrize("role", ["admin", pytest.param("operator", marks=pytest.mark.slow)])
def test_schemathesis_finds_no_server_error(deployment, tmp_path, role):
    with Service(tmp_path, **deployment()) as own:
        admin = own.tenant()
        # Real ids let requests get past the look-up. Deleting would take them away again.
        ids = "\n".join(f'"path.{name}" = "{value}"' for name, value in furnish(admin).items())
        (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{ids}\n")
        command = [
            *[Path(sys.executable).with_name("schemathesis"), "run"],
            f"{own.address}/api/v1/openapi.json",
            *["--header", f"x-api-key: {admin.key if role == 'admin' else OPERATOR_KEY}"],
            *["--checks", "not_a_server_error", "--phases", PHASES],
            *["--include-path-regex", PATHS[role]],
            *["--exclude-method", "DELETE", "--max-examples", EXAMPLES],
            "--generation-deterministic",
            *["--suppress-health-check", "all", "--request-timeout", "120"],
        ]

        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
