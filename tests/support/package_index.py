"""A package index on loopback that wants a password, with tiny packages that tests describe."""

import base64
import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSWORD = "the-index-password"
_AUTHORIZATION = "Basic " + base64.b64encode(f"operator:{PASSWORD}".encode()).decode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def wheel(name, version, files, requires=(), scripts=""):
    about = f"{name}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = files | {
        f"{about}/METADATA": "\n".join(lines + [f"Requires-Dist: {each}" for each in requires]),
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": f"[console_scripts]\n{scripts}\n",
    }
    record = "".join(f"{path},,\n" for path in (*files, f"{about}/RECORD"))
    return f"{name}-{version}-py3-none-any.whl", zipped(files | {f"{about}/RECORD": record})


def source_package(name, version, backend):
    """`backend` is the code of its build backend."""
    settings = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in {"pyproject.toml": settings, "backend.py": backend}.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return f"{name}-{version}.tar.gz", content.getvalue()


class PackageIndex:
    """Its files are on a second server, as on the public index, which must get no password."""

    def __init__(self):
        self.files = {}
        self.passwords_sent_astray = 0
        self._pages, self._store = _server(self._page), _server(self._file)
        self.url = f"http://operator:{PASSWORD}@127.0.0.1:{self._pages.server_port}/simple"

    def __enter__(self):
        for server in self._pages, self._store:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        for server in self._pages, self._store:
            server.shutdown()
            server.server_close()

    def add(self, *packages):
        self.files.update(packages)

    def _page(self, path, authorization):
        if authorization != _AUTHORIZATION:
            return 401, b""
        links = [
            f'<a href="http://127.0.0.1:{self._store.server_port}/{name}'
            f'#sha256={hashlib.sha256(content).hexdigest()}" data-requires-python=">=3">{name}</a>'
            for name, content in self.files.items()
            if name.partition("-")[0] == path.split("/")[2].replace("-", "_")
        ]
        return 200 if links else 404, "".join(links).encode()

    def _file(self, path, authorization):
        self.passwords_sent_astray += bool(authorization)
        return 200, self.files[path[1:]]


def _server(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self.path, self.headers["Authorization"])
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)
