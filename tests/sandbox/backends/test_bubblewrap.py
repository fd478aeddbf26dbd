import os
import subprocess

import pytest

from tests.support.service import EXAMPLES, FLOWPEN, PATIENCE_S, environment


def test_root_in_a_user_namespace_gets_a_sandbox_unless_it_is_the_hosts_root(tmp_path):
    unshare = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this machine does not let `unshare` make a user namespace")
    done = subprocess.run(
        [*unshare, *FLOWPEN, "run", EXAMPLES / "01-hello.yaml", "hi"],
        env=environment(tmp_path, SANDBOX="bubblewrap"),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )

    if os.geteuid():
        assert done.stdout == "You said: hi\n", done.stderr
    else:
        assert done.returncode == 1
        assert "unshare --net flowpen" in done.stderr
