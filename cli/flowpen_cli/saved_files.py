"""Where the files go that a flow saves with no server: one folder in the working directory."""

from pathlib import Path

from flowpen.errors import RunError
from flowpen.files import MAX_SAVED_BYTES, File, ReadSaved, SaveFile, media_type_of

FOLDER = "flowpen-files"
_MOST_FILES = 100


class SavedFiles:
    def __init__(self) -> None:
        self._written: set[str] = set()

    def serve(self, request: ReadSaved | SaveFile) -> File | None:
        name = request.name
        path, kind = Path(FOLDER, name), media_type_of(name)
        try:
            if isinstance(request, ReadSaved):
                if not path.is_file():
                    return None
                with path.open("rb") as file:  # Any more could not be saved again.
                    return File(name, kind, file.read(MAX_SAVED_BYTES + 1), FOLDER)
            self._written.add(name)
            if len(self._written) > _MOST_FILES:
                raise RunError(f"a run can save at most {_MOST_FILES} files", code="too_large")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(request.data)
        except OSError as error:
            raise RunError(f"cannot use {path}: {error.strerror}", code="invalid_value") from None
        return File(name, kind, id=FOLDER, size=len(request.data))
