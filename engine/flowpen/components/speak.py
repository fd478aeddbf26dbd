from typing import Annotated, ClassVar

import msgspec

from flowpen.asking import ModelUser
from flowpen.component import Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.files import File
from flowpen.llm import AudioFormat
from flowpen.llm import Speak as Request

_MEDIA_TYPES = {"mp3": "audio/mpeg", "opus": "audio/ogg"}


class Speak(ModelUser, kw_only=True):
    """Turns text into speech, with a provider that has OpenAI's audio API."""

    text: Annotated[str, doc("What to say.", tool=True)]
    model: Annotated[str, doc("Empty means the provider's default.", max_length=255)] = "tts-1"
    voice: Annotated[str, doc("One of the provider's voices.", max_length=255)] = "alloy"
    format: Annotated[AudioFormat, doc("The format of the audio.")] = "mp3"
    speed: Annotated[float | None, doc("1 is the voice's own pace.")] = None
    instructions: Annotated[str, doc("How to say it, for models that take that.")] = ""

    outputs: ClassVar = {"audio": "The speech, as a file."}
    for_chat: ClassVar = False

    async def run(self, context: Context) -> Outputs:
        if not (text := str(self.text)).strip():
            raise RunError("there is no text to speak", code="invalid_value")
        request = Request(
            self.choice(), text, str(self.voice), self.format, self.speed, str(self.instructions)
        )
        data = msgspec.convert(await context.host.call(request, lambda part: None), bytes)
        media_type = _MEDIA_TYPES.get(self.format, f"audio/{self.format}")
        return {"audio": File(f"speech.{self.format}", media_type, data, size=len(data))}
