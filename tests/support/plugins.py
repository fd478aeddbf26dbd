"""Packs the plugin in the folder beside this file, which is written on Dify's own SDK."""

from pathlib import Path

from tests.support.package_index import zipped

FOLDER = Path(__file__).with_name("plugin")


def difypkg(changes=()):
    """`changes` replaces or adds files."""
    paths = (path for path in FOLDER.rglob("*") if path.is_file() and path.suffix != ".pyc")
    files = {str(path.relative_to(FOLDER)): path.read_text() for path in paths}
    return zipped(files | dict(changes))
