import math
import re
from collections import Counter
from typing import Annotated, ClassVar

from flowpen.component import Component, Context, Outputs, doc
from flowpen.host import HistoryRequest
from flowpen.values import Table

_SEARCHED = 2000
# Chinese, Japanese and Thai have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_STEM_LENGTH = 5


class Recall(Component):
    """Searches this flow's 2,000 newest chat messages for the words of a query.

    Rare words count for most. Of messages that match equally well, or not at all, newer ones win.
    """

    query: Annotated[str, doc("What to look for in earlier messages.", tool=True)] = ""
    top_n: Annotated[int, doc("The most messages to give.", ge=1)] = 5
    own_session: Annotated[
        bool, doc("Only this conversation, and not all that its caller may read.")
    ] = True
    with_facts: Annotated[bool, doc("Adds the sender, the session and the time.")] = True

    outputs: ClassVar = {"messages": "A table, best first, with `content` and a `_score` up to 1."}

    async def run(self, context: Context) -> Outputs:
        if not (wanted := _words(self.query)):
            return {"messages": Table()}
        request = HistoryRequest(
            context.job.session_id, _SEARCHED, every_session=not self.own_session
        )
        messages = (await context.host.call(request, lambda part: None))[::-1]
        shared = [wanted & _words(message["text"]) for message in messages]
        counts = Counter(word for words in shared for word in words)
        weights = {word: math.log(1 + len(messages) / (counts[word] or 1)) for word in wanted}
        total = math.fsum(weights.values())
        rows = [
            {"content": message.pop("text"), "_score": math.fsum(weights[w] for w in words) / total}
            | (message if self.with_facts else {})
            for message, words in zip(messages, shared, strict=True)
        ]
        return {"messages": Table(sorted(rows, key=lambda row: -row["_score"])[: self.top_n])}


def _words(text: str) -> set[str]:
    return {word[:_STEM_LENGTH].removesuffix("s") for word in _WORD.findall(text.casefold())}
