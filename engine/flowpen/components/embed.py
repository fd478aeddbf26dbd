from typing import Annotated, ClassVar

from flowpen import llm
from flowpen.asking import ModelUser
from flowpen.component import Context, Outputs, doc


class Embed(ModelUser):
    """Turns text into a vector, with an embedding model."""

    text: Annotated[str, doc("The text.")] = ""
    dimensions: Annotated[int | None, doc("For a model that can give fewer.")] = None

    outputs: ClassVar = {"vector": "A list of numbers. It is empty if the text is."}
    for_chat: ClassVar = False

    async def run(self, context: Context) -> Outputs:
        if not self.text:
            return {"vector": []}
        request = llm.Embed(self.choice(), [str(self.text)], dimensions=self.dimensions or None)
        (vector,) = await context.host.call(request, lambda part: None)
        return {"vector": vector}
