"""Says which package an import needs, and how to add it."""

# Only where the names differ by more than case, or a hyphen for an underscore.
_DISTRIBUTIONS = {
    "attr": "attrs",
    "Bio": "biopython",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "Crypto": "pycryptodome",
    "Cryptodome": "pycryptodomex",
    "cv2": "opencv-python-headless",
    "discord": "discord.py",
    "dns": "dnspython",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fitz": "pymupdf",
    "frontmatter": "python-frontmatter",
    "git": "gitpython",
    "github": "pygithub",
    "gitlab": "python-gitlab",
    "googleapiclient": "google-api-python-client",
    "grpc": "grpcio",
    "jose": "python-jose",
    "jwt": "pyjwt",
    "kafka": "kafka-python",
    "magic": "python-magic",
    "markdown_it": "markdown-it-py",
    "mpl_toolkits": "matplotlib",
    "multipart": "python-multipart",
    "mysql": "mysql-connector-python",
    "MySQLdb": "mysqlclient",
    "nacl": "pynacl",
    "OpenSSL": "pyopenssl",
    "pdfminer": "pdfminer.six",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "pptx": "python-pptx",
    "psycopg2": "psycopg2-binary",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "slugify": "python-slugify",
    "snowflake": "snowflake-connector-python",
    "socks": "pysocks",
    "tavily": "tavily-python",
    "telegram": "python-telegram-bot",
    "weaviate": "weaviate-client",
    "websocket": "websocket-client",
    "zmq": "pyzmq",
}


def distribution_of(module: str) -> str:
    """For a module that is not listed, this is a guess."""
    return _DISTRIBUTIONS.get(module) or module.lower().replace("_", "-")


def remedy_for(module: str) -> str:
    name = distribution_of(module)
    which = f"'{name}'" if module in _DISTRIBUTIONS else f"that holds it, probably '{name}',"
    return (
        f"an admin can add the package {which} with PUT /api/v1/packages, "
        f"and `flowpen run` takes --with {name}"
    )
