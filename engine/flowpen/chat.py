"""What the components that add a message to a conversation have in common."""

from typing import Annotated, ClassVar

from flowpen.component import Component, Context, Outputs, doc
from flowpen.host import ChatMessage
from flowpen.values import Message

USER = "User"
MACHINE = "Machine"

Sender = Annotated[str, doc("`User` or `Machine`.", max_length=255)]
SenderName = Annotated[str, doc("The name shown for the sender.", max_length=255)]
SessionId = Annotated[str, doc("The conversation. Empty means the run's own.", max_length=255)]
ContextId = Annotated[str, doc("A thread within the conversation.", max_length=255)]


class Speaker(Component):
    text: Annotated[str, doc("What is said.")] = ""
    sender: Sender = MACHINE
    sender_name: SenderName = "AI"
    session_id: SessionId = ""
    context_id: ContextId = ""
    store: Annotated[bool, doc("Whether the message joins the chat history.")] = True

    outputs: ClassVar = {"message": "The text, with `sender`, `sender_name` and `session_id`."}

    def run(self, context: Context) -> Outputs:
        fields = {
            "sender": str(self.sender),
            "sender_name": str(self.sender_name),
            "session_id": str(self.session_id or context.job.session_id),
            "context_id": str(self.context_id),
        }
        if self.store:
            context.host.notify(ChatMessage(str(self.text), **fields))
        return {"message": Message(self.text, **fields)}
