"""What tenant code can import, apart from the standard library."""

GUEST_MODULES = frozenset(
    {
        "httpx",
        "httpx2",
        "msgspec",
        "numpy",
        "orjson",
        "pandas",
        "pydantic",
        "requests",
        "tabulate",
        "yaml",
        # What those depend on.
        "annotated_types",
        "anyio",
        "certifi",
        "charset_normalizer",
        "dateutil",
        "h11",
        "httpcore",
        "httpcore2",
        "idna",
        "pydantic_core",
        "pytz",
        "truststore",
        "typing_extensions",
        "typing_inspection",
        "tzdata",
        "urllib3",
    }
)

OWN_PACKAGES = ("flowpen", "flowpen_sandbox")

COMPANIONS = ("numpy.libs", "*__mypyc.*.so", "tabulate-*.dist-info", "six.py", "sniffio")
"""Files beside the libraries that some of their releases need."""

PRELOADABLE = GUEST_MODULES | {"flowpen.compat", "flowpen.compat.dataframe"}
"""The only names that a sandbox's parent imports on request."""
