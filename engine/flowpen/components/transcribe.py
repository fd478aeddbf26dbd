from typing import Annotated, ClassVar

from msgspec.structs import replace

from flowpen.asking import ModelUser
from flowpen.component import Context, Outputs, doc
from flowpen.errors import RunError
from flowpen.files import File, loaded
from flowpen.llm import Transcribe as Request

MAX_AUDIO_BYTES = 25 << 20
_ENDINGS = {"mpeg": "mp3", "wave": "wav"}


class Transcribe(ModelUser):
    """Turns speech into text, with a provider that has OpenAI's audio API."""

    audio: Annotated[File | None, doc("The recording.")] = None
    url: Annotated[str, doc("The recording's web address, if no file is given.", tool=True)] = ""
    model: Annotated[str, doc("Empty means the provider's default.", max_length=255)] = "whisper-1"
    language: Annotated[str, doc("Such as `en`. Empty lets the model tell.", max_length=20)] = ""
    prompt: Annotated[str, doc("Names and words to expect.")] = ""

    outputs: ClassVar = {"text": "What was said."}
    for_chat: ClassVar = False

    async def run(self, context: Context) -> Outputs:
        if not (self.audio or self.url):
            raise RunError("there is no recording: give `audio` or `url`", code="invalid_value")
        audio = await loaded(context.host, self.audio or File(url=str(self.url)), MAX_AUDIO_BYTES)
        if "." not in audio.name:  # Servers tell the format by the name.
            kind = audio.media_type.partition("/")[2].removeprefix("x-")
            audio = replace(audio, name=f"audio.{_ENDINGS.get(kind, kind)}")
        request = Request(self.choice(), audio, str(self.language), str(self.prompt))
        return {"text": await context.host.call(request, lambda part: None)}
