"""lfx's checks of paths and addresses. The sandbox and its egress rules take their place."""

from pathlib import Path
from typing import Any


def is_local_file_access_restricted() -> bool:
    return False


def component_file_access_scopes(component: object) -> tuple[str, ...]:
    return ()


def enforce_local_file_access(resolved_path: str | Path, **options: Any) -> Path:
    return Path(resolved_path)


def validate_connector_database_url_for_ssrf(url: str, **options: Any) -> None:
    pass
