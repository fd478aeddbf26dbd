"""A real Kubernetes control plane on loopback, with deploy/k8s applied. `make kubernetes` gets it.

It has no kubelet and no network plugin: `tests.support.node` stands in for both.
"""

import atexit
import json
import os
import secrets
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from flowpen_sandbox.backends import Options
from flowpen_sandbox.backends.kubernetes import Kubernetes
from tests.support.images import require_docker, sandbox_image
from tests.support.node import Node

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / ".tools/kubernetes/bin"
MANIFESTS = ROOT / "deploy/k8s"
SANDBOXES = Options().namespace
CONTROLLERS = "deployment,replicaset,job,garbagecollector,resourcequota,serviceaccount"


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@cache
def cluster():
    """The one that all tests share."""
    if not (PROGRAMS / "kube-apiserver").exists():
        lacking("kube-apiserver and etcd are not installed: run `make kubernetes`")
    cleanup = ExitStack()
    atexit.register(cleanup.close)
    return Cluster(cleanup)


def backend(**arguments):
    """As a worker would have it, on a node that runs its pods."""
    cluster().node  # noqa: B018
    options = Options("kubernetes", sandbox_image())
    return Kubernetes(options, kubeconfig=cluster().worker_config, **arguments)


class Cluster:
    def __init__(self, cleanup):
        self._cleanup = cleanup
        self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._authority = self._folder / "apiserver.crt"
        self._processes = []
        token = secrets.token_hex(16)
        self._url = self._start_api_server(self._start_etcd(), token)
        self._admin_config = self._write_config("admin", token)
        self.wait(self._authority.exists)
        self.wait(self._is_ready)
        verify = ssl.create_default_context(cafile=self._authority)
        headers = {"Authorization": f"Bearer {token}"}
        self.http = cleanup.enter_context(
            httpx2.Client(base_url=self._url, verify=verify, headers=headers, timeout=30)
        )
        self._start(
            "kube-controller-manager",
            *(f"--kubeconfig={self._admin_config}", f"--controllers={CONTROLLERS}"),
            *("--leader-elect=false", "--secure-port=0"),
        )
        self.kubectl("apply", "--warnings-as-errors", "-k", MANIFESTS / "base")
        self.worker_config = self.config_for("worker")
        self.wait(lambda: self.get("resourcequota/sandboxes").get("status"))

    @cached_property
    def node(self):
        require_docker()
        if os.geteuid():
            lacking("only root can give a container a firewall of its own")
        return self._cleanup.enter_context(Node(self.http, SANDBOXES, self._folder))

    def kubectl(self, *arguments, text=None):
        options = (f"--kubeconfig={self._admin_config}", f"--cache-dir={self._folder}/cache")
        command = [PROGRAMS / "kubectl", *options, *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, what, namespace=SANDBOXES):
        return json.loads(self.kubectl("get", what, "-n", namespace, "-o", "json"))

    def pods(self, namespace=SANDBOXES):
        return self.http.get(f"/api/v1/namespaces/{namespace}/pods").json()["items"]

    def config_for(self, account):
        token = self.kubectl("create", "token", account, "-n", "flowpen", "--duration=24h")
        return self._write_config(account, token.strip())

    @contextmanager
    def changed(self, *command):
        """Runs kubectl in the sandboxes' namespace, and applies the manifests again afterwards."""
        self.kubectl("-n", SANDBOXES, *command)
        try:
            yield
        finally:
            self.kubectl("apply", "-k", MANIFESTS / "base")

    def wait(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            healthy = all(process.poll() is None for process in self._processes)
            assert healthy and time.monotonic() < deadline, self._log_tails()
            time.sleep(0.1)

    def _start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{_free_port()}" for _ in range(2))
        self._start(
            "etcd",
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
            f"--initial-cluster=default={peers}",
        )
        return clients

    def _start_api_server(self, etcd, token):
        port, key, users = _free_port(), self._folder / "accounts.key", self._folder / "users.csv"
        users.write_text(f"{token},admin,admin,system:masters\n")
        key.write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        self._start(
            "kube-apiserver",
            *(f"--etcd-servers={etcd}", f"--cert-dir={self._folder}", f"--secure-port={port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
            *("--authorization-mode=RBAC", f"--token-auth-file={users}"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            "--service-account-issuer=https://kubernetes.default.svc",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        )
        return f"https://127.0.0.1:{port}"

    def _is_ready(self):
        with suppress(AssertionError):
            return self.kubectl("get", "--raw=/readyz")

    def _start(self, program, *arguments):
        with (self._folder / f"{program}.log").open("w") as log:
            command = [PROGRAMS / program, *arguments]
            process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        self._processes.append(process)

    def _write_config(self, name, token):
        server = {"server": self._url, "certificate-authority": str(self._authority)}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "current-context": "test",
        }
        (path := self._folder / f"{name}.kubeconfig").write_text(json.dumps(config))
        return str(path)

    def _log_tails(self):
        return "\n".join(log.read_text()[-1500:] for log in self._folder.glob("*.log"))


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
