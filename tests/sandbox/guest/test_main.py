import pytest

from flowpen.errors import Unavailable
from flowpen_sandbox.backends.bubblewrap import Bubblewrap
from flowpen_sandbox.limits import Limits
from flowpen_sandbox.sandbox import Sandbox


class WithoutPidOne(Bubblewrap):
    def _command(self, *arguments):
        return [word for word in super()._command(*arguments) if word != "--as-pid-1"]


async def test_a_guest_that_cannot_confine_itself_takes_no_run(report):
    with pytest.raises(Unavailable, match="must be PID 1"):
        await Sandbox.start(WithoutPidOne(), "ann", Limits())
