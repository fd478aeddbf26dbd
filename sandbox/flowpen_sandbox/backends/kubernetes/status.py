"""Reads a pod's status, and says what the operator can do about it."""

from typing import Any

from flowpen_sandbox.guest import tcp

Status = dict[str, Any]

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def address(status: Status) -> str | None:
    return status.get("podIP") if status.get("phase") == "Running" else None


def failure(status: Status, image: str) -> str | None:
    """Why the pod will never serve, if that is known."""
    waiting, ended = _state(status, "waiting"), _state(status, "terminated")
    if waiting.get("reason") in _NO_IMAGE:
        return (
            f"The cluster cannot pull the image {image}: {_account(waiting)}\nCheck"
            " FLOWPEN_SANDBOX_IMAGE, and the imagePullSecrets of the service account `sandbox`."
        )
    if ended or status.get("phase") in ("Failed", "Succeeded"):
        return f"A sandbox's pod stopped: {_account(ended or status)}"
    return None


def delay(status: Status, waited_s: float) -> str:
    """Why the pod does not serve yet."""
    if host := address(status):
        return (
            f"A sandbox's pod runs, but this worker could not connect to {host}, port {tcp.PORT},"
            f" in {waited_s:g} s. Workers must run in the cluster, with the namespace and labels"
            " that the NetworkPolicy `sandboxes` admits."
        )
    unmet = [each for each in status.get("conditions", ()) if each["status"] == "False"]
    unplaced = [each for each in unmet if each["type"] == "PodScheduled"]
    cause = _state(status, "waiting") or next(iter(unplaced), {"message": "no node has taken it"})
    return f"A sandbox's pod was still Pending after {waited_s:g} s: {_account(cause)}"


def _state(status: Status, kind: str) -> dict[str, Any]:
    containers = status.get("containerStatuses") or [{}]
    return containers[0].get("state", {}).get(kind) or {}


def _account(part: dict[str, Any]) -> str:
    words = [part[key].strip()[-2000:] for key in ("reason", "message") if part.get(key)]
    return ": ".join(words) or "Kubernetes gave no reason"
