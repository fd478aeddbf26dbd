"""What tenant code can import, apart from the standard library and its tenant's own packages.

This is the one list. Bubblewrap mounts the modules, and sandbox/Dockerfile runs this file to learn
which distributions to install.
"""

LIBRARIES = {
    # Each distribution, with its modules if their names differ from its own.
    "feedparser": "",
    "httpx": "",
    "httpx2": "",
    "jinja2": "",
    "jq": "",
    "json-repair": "",
    "mcp": "",
    "msgspec": "",
    "numpy": "",
    "orjson": "",
    "packaging": "",
    "pandas": "",
    "pg8000": "",
    "pydantic": "",
    "pymysql": "",
    "pyyaml": "yaml",
    "requests": "",
    "tabulate": "",
    "xlsxwriter": "",
    # For documents.
    "beautifulsoup4": "bs4",
    "chardet": "",
    "lxml": "",
    "mammoth": "",
    "markdown-it-py": "markdown_it",
    "markdownify": "",
    "pypdfium2": "pypdfium2 pypdfium2_cfg pypdfium2_raw",
    "python-calamine": "",
    "semantic-text-splitter": "",
    # What those depend on.
    "annotated-types": "",
    "anyio": "",
    "asn1crypto": "",
    "certifi": "",
    "charset-normalizer": "",
    "cobble": "",
    "feedparser-sgmllib": "",
    "h11": "",
    "httpcore": "",
    "httpcore2": "",
    "idna": "",
    "markupsafe": "",
    "mdurl": "",
    "pydantic-core": "",
    "python-dateutil": "dateutil",
    "pytz": "",
    "scramp": "",
    "soupsieve": "",
    "truststore": "",
    "typing-extensions": "",
    "typing-inspection": "",
    "tzdata": "",
    "urllib3": "",
    # The MCP SDK imports its server too.
    "cffi": "_cffi_backend",
    "click": "",
    "cryptography": "",
    "mcp-types": "",
    "opentelemetry-api": "opentelemetry",
    "python-multipart": "",
    "sse-starlette": "",
    "starlette": "",
    "uvicorn": "",
}

GUEST_MODULES = frozenset(
    module
    for name, modules in LIBRARIES.items()
    for module in (modules or name.replace("-", "_")).split()
)

OWN_PACKAGES = ("flowpen", "flowpen_sandbox")

COMPANIONS = (
    "numpy.libs",
    "*__mypyc.*.so",
    "six.py",
    "sniffio",
    *(f"{name}-*.dist-info" for name in ("httpcore2", "httpx2", "pg8000", "scramp", "tabulate")),
)
"""Files beside the libraries that some of their releases need."""

PRELOADABLE = GUEST_MODULES | {
    "flowpen.agents.warm_up",
    "flowpen.compat",
    "flowpen.compat.dataframe",
    "jinja2.sandbox",
    "flowpen.tools.mcp.connection",
    *(f"flowpen.tools.{name}" for name in ("web", "pages", "providers.builtin")),
    "flowpen.tools.plugins.running",
}
"""The only names that a sandbox's parent imports on request."""

if __name__ == "__main__":
    print(*LIBRARIES)
