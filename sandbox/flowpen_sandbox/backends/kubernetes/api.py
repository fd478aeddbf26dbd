"""Every call that a worker makes to Kubernetes. The Role in deploy/k8s allows these and no more."""

import asyncio
import random
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, cast

import httpx2
from lightkube import ApiError, AsyncClient, ConfigError, KubeConfig
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.coordination_v1 import Lease
from lightkube.resources.core_v1 import Pod
from lightkube.types import PatchType

from flowpen.errors import Unavailable

LABELS = {"app.kubernetes.io/name": "flowpen", "app.kubernetes.io/component": "sandbox"}
CREATE_ATTEMPTS = 5

# Pods that are made at once race to update their quota.
_PASSING = (HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)

_REMEDIES = {
    "exceeded quota": (
        "The quota for sandboxes is full. Raise the ResourceQuota, or keep FLOWPEN_MAX_SANDBOXES"
        " times the number of workers within it."
    ),
    ' resource "': (
        "This worker lacks a right that it needs. Apply the Role and RoleBinding in"
        " deploy/k8s/base/rbac.yaml, and run it under the service account `worker`."
    ),
    "RuntimeClass": "Make that RuntimeClass, or change FLOWPEN_SANDBOX_RUNTIME.",
}


class Cluster:
    def __init__(self, namespace: str, kubeconfig: str | None) -> None:
        self._namespace = namespace
        try:
            self._config = KubeConfig.from_file(kubeconfig) if kubeconfig else KubeConfig.from_env()
        except ConfigError as error:
            raise Unavailable(
                f"No Kubernetes cluster was found: {error}\nRun the worker in a pod that has its"
                " service account's token, or set KUBECONFIG."
            ) from error

    @asynccontextmanager
    async def open(self) -> AsyncIterator["Api"]:
        """Failures of its calls leave as `Unavailable`."""
        try:
            client = AsyncClient(self._config, self._namespace)
            try:
                yield Api(client)
            finally:
                await client.close()
        except ApiError as error:
            said = error.status.message or ""
            remedies = [remedy for sign, remedy in _REMEDIES.items() if sign in said]
            raise Unavailable("\n".join([f"Kubernetes refused: {said}", *remedies])) from error
        except (httpx2.HTTPError, ConfigError) as error:
            raise Unavailable(f"Kubernetes does not answer: {error!r}") from error


class Api:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def create_pod(self, metadata: dict[str, Any], spec: dict[str, Any]) -> None:
        pod = cast(Pod, Pod.from_dict({"metadata": metadata, "spec": spec}))
        for attempt in range(1, CREATE_ATTEMPTS + 1):
            try:
                await self._client.create(pod)
                return
            except ApiError as error:
                if error.response.status_code not in _PASSING or attempt == CREATE_ATTEMPTS:
                    raise
            await asyncio.sleep(random.uniform(0, 0.1 * 2**attempt))

    async def pod_status(self, name: str) -> dict[str, Any]:
        status = (await self._client.get(Pod, name)).status
        return status.to_dict() if status else {}

    async def delete_pod(self, name: str) -> None:
        # Not by force: a pod's network policy goes with its record, which must outlast its runs.
        with _unless_gone():
            await self._client.delete(Pod, name)

    async def create_lease(self, name: str) -> dict[str, Any]:
        """Returns an owner reference to it."""
        lease = Lease(metadata=ObjectMeta(name=name, labels=LABELS))
        made = (await self._client.create(lease)).to_dict()
        kind = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
        # `kubectl drain` refuses pods that have no controller.
        return {**kind, "name": name, "uid": made["metadata"]["uid"], "controller": True}

    async def renew_lease(self, name: str) -> bool:
        """Returns whether it still exists."""
        change = {"spec": {"renewTime": datetime.now(UTC).isoformat(timespec="microseconds")}}
        with _unless_gone():
            await self._client.patch(Lease, name, change, patch_type=PatchType.MERGE)
            return True
        return False

    async def lease_versions(self) -> list[tuple[str, str]]:
        leases = self._client.list(Lease, labels={**LABELS})
        found = [lease.to_dict()["metadata"] async for lease in leases]
        return [(each["name"], each["resourceVersion"]) for each in found]

    async def delete_lease(self, name: str) -> None:
        with _unless_gone():
            await self._client.delete(Lease, name)


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.response.status_code != HTTPStatus.NOT_FOUND:
            raise
