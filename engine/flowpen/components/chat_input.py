from flowpen.chat import USER, Sender, SenderName, Speaker


class ChatInput(Speaker):
    """The caller's message. The run's text takes the place of `text`."""

    sender: Sender = USER
    sender_name: SenderName = USER
