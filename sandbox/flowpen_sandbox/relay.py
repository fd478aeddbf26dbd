"""The worker's end of a run's outbound connection: it dials, and then only copies bytes."""

import asyncio
from collections.abc import Callable

from flowpen.errors import FlowpenError, Problem
from flowpen_sandbox import Dial
from flowpen_sandbox.messages import CONNECTED, Connect
from flowpen_sandbox.mux import Channel, splice

Refused = Callable[[Problem], None]


class Relay:
    def __init__(self, channel: Channel, request: Connect, dial: Dial, refused: Refused) -> None:
        self.sent = asyncio.Event()
        """Set when all that the run wrote is on its way, or never will be."""
        self._channel = channel
        self._refused = refused
        self.task = asyncio.create_task(self._serve(request.host, request.port, dial))
        self.task.add_done_callback(self._finish)

    async def _serve(self, host: str, port: int, dial: Dial) -> None:
        try:
            streams = await dial(host, port)
        except FlowpenError as refusal:
            self._refuse(refusal.problem)
        except (OSError, ValueError) as error:
            reason = str(error) or type(error).__name__
            self._refuse(Problem("unreachable", f"cannot reach {host}:{port}: {reason}"))
        else:
            self._channel.write(CONNECTED)
            await splice(self._channel, streams, self.sent)

    def _refuse(self, problem: Problem) -> None:
        self._refused(problem)
        self._channel.close(problem)

    def _finish(self, _: object) -> None:
        self.sent.set()
        self._channel.close()
