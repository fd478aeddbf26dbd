"""Reads the files that a component was given, or has made, with Flowpen's parsers."""

import asyncio
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flowpen import parsers
from flowpen.compat.data import Data
from flowpen.compat.form import TEXT_FILE_TYPES
from flowpen.files import File, media_type_of
from flowpen.parsers.plain import decoded


def read_text_file(file_path: str, encoding: str | None = None) -> str:
    data = Path(file_path).read_bytes()
    return data.decode(encoding) if encoding else decoded(data)


async def read_file_bytes(
    file_path: str, storage_service: Any = None, resolve_path: Any = None
) -> bytes:
    path = resolve_path(file_path) if resolve_path else file_path
    return await asyncio.to_thread(Path(path).read_bytes)


async def read_file_text(
    file_path: str,
    encoding: str = "utf-8",
    storage_service: Any = None,
    resolve_path: Any = None,
    newline: str | None = None,
) -> str:
    data = await read_file_bytes(file_path, resolve_path=resolve_path)
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline=newline).read()


def extract_text_from_bytes(file_name: str, file_content: bytes) -> str:
    if not file_name.lower().endswith((".pdf", ".docx")):
        return decoded(file_content)
    return parsers.text_of(File(file_name, media_type_of(file_name), file_content))


def _read_document(file_path: str) -> str:
    return extract_text_from_bytes(str(file_path), Path(file_path).read_bytes())


parse_pdf_to_text = read_docx_file = _read_document


def parse_text_file_to_data(
    file_path: str, silent_errors: bool = False, encoding: str | None = None
) -> Data | None:
    try:
        return Data(file_path=file_path, text=_content(file_path, encoding))
    except Exception as error:
        if silent_errors:
            return None
        raise ValueError(f"cannot read '{Path(file_path).name}': {error}") from error


parse_text_file_to_record = parse_text_file_to_data


def _content(path: str, encoding: str | None) -> Any:
    ending = Path(path).suffix.lower()
    if ending in (".pdf", ".docx"):
        return _read_document(path)
    text = read_text_file(path, encoding)
    if ending == ".json":
        return json.dumps(json.loads(text), ensure_ascii=False, separators=(",", ":"))
    if ending in (".yaml", ".yml"):
        import yaml

        return yaml.safe_load(text)
    return text


def parallel_load_data(
    file_paths: list[str],
    silent_errors: bool = False,
    max_concurrency: int = 1,
    load_function: Callable[..., Data | None] = parse_text_file_to_data,
) -> list[Data | None]:
    """One after another, as the reader of PDF cannot be shared by threads."""
    return [load_function(path, silent_errors=silent_errors) for path in file_paths]


def retrieve_file_paths(
    path: str, load_hidden: bool, recursive: bool, depth: int, types: list[str] | None = None
) -> list[str]:
    folder = Path(path).resolve()
    if not folder.is_dir():
        raise ValueError(f"the sandbox has no folder '{path}'")
    endings = TEXT_FILE_TYPES if types is None else types
    return [
        str(each)
        for each in sorted(folder.glob("**/*" if recursive or depth else "*"))
        if each.is_file()
        and (not depth or len(each.relative_to(folder).parts) <= depth)
        and (not endings or each.suffix[1:] in endings)
        and (load_hidden or not each.name.startswith("."))
    ]
