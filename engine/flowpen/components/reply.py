from flowpen.chat import Speaker


class Reply(Speaker):
    """Adds to the run's reply. A model's words in `text` are streamed as it writes them."""
