import io
import os
from pathlib import Path

from dify_plugin import Tool
from dify_plugin.entities.model.message import UserPromptMessage
from dify_plugin.entities.model.rerank import RerankModelConfig
from dify_plugin.entities.model.speech2text import Speech2TextModelConfig
from dify_plugin.entities.model.text_embedding import TextEmbeddingModelConfig
from dify_plugin.entities.model.tts import TTSModelConfig

MODEL = {"provider": "langgenius/openai/openai", "model": "small"}


def refusal(attempt):
    try:
        attempt()
    except Exception as error:
        return str(error)
    return None


class Chores(Tool):
    def _invoke(self, tool_parameters):
        storage, models, tools = self.session.storage, self.session.model, self.session.tool
        storage.set("visits", (storage.get("visits") if storage.exist("visits") else b"") + b"|")
        print("sorting", end="")
        yield self.create_log_message("filing", {"drawer": 2})
        question = [UserPromptMessage(content="Hello?")]
        for chunk in models.llm.invoke(MODEL | {"mode": "chat"}, question):
            yield self.create_stream_variable_message("answer", chunk.delta.message.content)
        vectors = models.text_embedding.invoke(TextEmbeddingModelConfig(**MODEL), ["a", "b"])
        yield self.create_variable_message("vectors", len(vectors.embeddings))
        yield from tools.invoke_builtin_tool("acme/desk/clerk", "add", {"a": "1", "negate": 1})
        yield self.create_text_message(f" at {self.runtime.credentials['office']}")
        yield self.create_link_message("https://example.com/desk")
        copy = tool_parameters["paper"].blob * 5_000
        yield self.create_blob_message(copy, {"mime_type": "text/plain", "filename": "copy.txt"})
        stamp = self.session.file.upload("stamp.png", b"\x89\r\n\xff\n", "image/png")
        yield self.create_image_message(stamp.preview_url)
        ranking = RerankModelConfig(**MODEL, score_threshold=0, top_n=1)
        speech = b"".join(models.tts.invoke(TTSModelConfig(**MODEL, voice="alloy"), "Next!"))
        form = MODEL | {"mode": "chat"}, question, {"type": "object"}
        yield self.create_json_message(
            {
                "visits": len(storage.get("visits")),
                "key": self.runtime.credentials["key"],
                "too_much": refusal(lambda: storage.set("heap", bytes(1024))),
                "best": models.rerank.invoke(ranking, ["pens", "red ink"], "ink").docs[0].text,
                "heard": models.speech2text.invoke(
                    Speech2TextModelConfig(**MODEL), io.BytesIO(speech)
                ),
                "summary": models.summary.invoke("long " * 300, "Be brief."),
                "form": models.llm_structured_output.invoke(*form, stream=False).structured_output,
                "not_granted": refusal(lambda: list(tools.invoke_api_tool("crm", "find", {}))),
                "the_run": refusal(Path(f"/proc/{os.getppid()}/environ").read_bytes),
            }
        )
