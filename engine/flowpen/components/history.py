from typing import Annotated, ClassVar

from flowpen.chat import ContextId, SessionId
from flowpen.component import Component, Context, Outputs, doc
from flowpen.host import HistoryRequest
from flowpen.values import Table


class History(Component):
    """Reads the newest messages of this flow's conversation."""

    limit: Annotated[int, doc("How many messages at most.", ge=0)] = 100
    newest_first: Annotated[bool, doc("Reverses the order.")] = False
    sender: Annotated[str, doc("Only from `User` or `Machine`.", max_length=255)] = ""
    sender_name: Annotated[str, doc("Only from senders of this name.", max_length=255)] = ""
    session_id: SessionId = ""
    context_id: ContextId = ""
    include_this_run: Annotated[bool, doc("Also what this run has stored so far.")] = False

    outputs: ClassVar = {
        "messages": "A table with `text`, `sender`, `sender_name` and `timestamp`.",
        "text": "One line a message, each starting with the sender's name.",
    }

    async def run(self, context: Context) -> Outputs:
        request = HistoryRequest(
            session_id=str(self.session_id or context.job.session_id),
            limit=self.limit,
            context_id=str(self.context_id),
            sender=str(self.sender),
            sender_name=str(self.sender_name),
            include_this_run=self.include_this_run,
        )
        messages = Table(await context.host.call(request, lambda part: None))
        if self.newest_first:
            messages.reverse()
        lines = (f"{message['sender_name']}: {message['text']}" for message in messages)
        return {"messages": messages, "text": "\n".join(lines)}
