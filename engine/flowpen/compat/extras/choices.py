"""The names that model components fill their lists with. A saved node keeps its own choice."""

# ruff: noqa: SIM905

OPENAI_CHAT_MODEL_NAMES = OPENAI_MODEL_NAMES = MODEL_NAMES = """
    gpt-4o-mini gpt-4o gpt-4.1 gpt-4.1-mini gpt-4.1-nano gpt-4.5-preview gpt-4-turbo
    gpt-4-turbo-preview gpt-4 gpt-3.5-turbo
""".split()
OPENAI_REASONING_MODEL_NAMES = """
    gpt-5.4 gpt-5.4-mini gpt-5.4-pro gpt-5.3-codex gpt-5.2 gpt-5.1 gpt-5 gpt-5-mini gpt-5-nano
    gpt-5-chat-latest o1
""".split()
OPENAI_EMBEDDING_MODEL_NAMES = """
    text-embedding-3-small text-embedding-3-large text-embedding-ada-002
""".split()

ANTHROPIC_MODELS = """
    claude-opus-4-6 claude-sonnet-4-6 claude-haiku-4-5-20251001 claude-opus-4-5-20251101
    claude-sonnet-4-5-20250929 claude-opus-4-1-20250805 claude-opus-4-20250514
    claude-sonnet-4-20250514
""".split()
DEFAULT_ANTHROPIC_API_URL = "https://api.anthropic.com"

GOOGLE_GENERATIVE_AI_MODELS = """
    gemini-2.5-flash gemini-2.5-pro gemini-2.5-flash-lite gemini-2.5-flash-preview-09-2025
    gemini-2.5-flash-lite-preview-09-2025 gemini-2.5-flash-image gemini-1.5-pro gemini-1.5-flash
    gemini-1.5-flash-8b gemini-2.0-flash gemini-2.0-flash-lite
    gemini-2.0-flash-preview-image-generation gemini-3.1-pro-preview gemini-3-flash-preview
    gemini-3.1-flash-lite-preview gemini-3-pro-image-preview gemini-3.1-flash-image-preview
""".split()

GROQ_MODELS = ["llama-3.1-8b-instant", "llama-3.3-70b-versatile"]
UNSUPPORTED_GROQ_MODELS = """
    mistral-saba-24b playai-tts playai-tts-arabic whisper-large-v3 whisper-large-v3-turbo
    distil-whisper-large-v3-en meta-llama/llama-guard-4-12b meta-llama/llama-prompt-guard-2-86m
    meta-llama/llama-prompt-guard-2-22m openai/gpt-oss-safeguard-20b
""".split()
TOOL_CALLING_UNSUPPORTED_GROQ_MODELS: list[str] = []

IBM_WATSONX_URLS = [
    f"https://{region}.ml.cloud.ibm.com"
    for region in ("us-south", "eu-de", "eu-gb", "au-syd", "jp-tok", "ca-tor")
]
