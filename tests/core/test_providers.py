import pytest

from flowpen.llm import ModelChoice
from flowpen_core.provider_kinds import OPENAI_URL
from flowpen_core.providers import Provider, choose

WORK = Provider("work", OPENAI_URL, "key-1")
LOCAL = Provider("Ollama", "http://models.example/v1", "key-2", "llama")
SPARE = Provider("spare", "http://spare.example/v1", "key-3", "small", fallback=True)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (ModelChoice("gpt-4o", "OpenAI"), (WORK, "gpt-4o")),
        (ModelChoice("qwen", "ollama"), (LOCAL, "qwen")),
        (ModelChoice("", "ollama"), (LOCAL, "llama")),
        (ModelChoice("llama"), (LOCAL, "llama")),
        (ModelChoice("qwen", "OpenAI", "http://MODELS.example/v1/"), (LOCAL, "qwen")),
        (ModelChoice("gpt-4o", "OpenAI", "http://elsewhere.example"), (SPARE, "small")),
        (ModelChoice("claude", "Anthropic"), (SPARE, "small")),
        (ModelChoice(), (SPARE, "small")),
    ],
)
def test_a_node_selects_a_provider_or_gets_the_fallback(choice, expected):
    assert choose([WORK, LOCAL, SPARE], choice) == expected


def test_an_unknown_address_gets_no_key():
    assert choose([WORK], ModelChoice("gpt-4o", "OpenAI", "http://elsewhere.example")) is None
