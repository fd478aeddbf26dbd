from flowpen.chat import Speaker


class Remember(Speaker):
    """Adds a message to the chat history without showing it to the caller."""
