"""Stands in for a kubelet and a network plugin: it runs each pod as a Docker container.

The containers are on a network of their own, whose only other member is the test. A NetworkPolicy
becomes firewall rules inside the container's own network namespace.
"""

import json
import secrets
import subprocess
import threading
import time
from contextlib import suppress

import docker
import httpx2
from docker.errors import APIError, ImageNotFound
from lightkube.utils.quantity import parse_quantity

_NO_EGRESS = """*filter
-A OUTPUT -o lo -j ACCEPT
-A OUTPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
-A OUTPUT -j {target}
COMMIT
"""


class Node:
    def __init__(self, http, namespace, folder):
        self._http = http
        self._folder = folder
        self._pods = f"/api/v1/namespaces/{namespace}/pods"
        self._policies = f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies"
        self._docker = docker.from_env()
        self._deleted = set()
        self.containers = {}
        """By the pod's name, those that exist."""
        self.reset()

    def reset(self):
        self.takes_pods = True
        self.firewall = "REJECT"
        """How a policy is enforced: REJECT, DROP, or None for not at all."""
        self.firewall_delay_s = 0
        self.files = {}
        """By path, texts that replace the image's."""

    def __enter__(self):
        name = f"flowpen-test-pods-{secrets.token_hex(4)}"
        self._network = self._docker.networks.create(name, internal=True)
        self.gateway = self._network.attrs["IPAM"]["Config"][0]["Gateway"]
        """The test's own address on that network."""
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_):
        for name in list(self.containers):
            self._remove(name)
        self._network.remove()
        self._docker.close()

    def _watch(self):
        with (
            suppress(httpx2.HTTPError),
            self._http.stream(
                "GET", f"{self._pods}?watch=true&resourceVersion=0", timeout=None
            ) as events,
        ):
            for event in map(json.loads, events.iter_lines()):
                name = event["object"]["metadata"]["name"]
                if event["type"] == "ADDED" and self.takes_pods:
                    _spawn(self._run, name, event["object"]["spec"])
                elif event["type"] == "DELETED":
                    self._deleted.add(name)
                    _spawn(self._remove, name)

    def _run(self, name, spec):
        try:
            options = _options(spec) | {"volumes": list(map(self._mount, self.files))}
            container = self._docker.containers.create(network=self._network.name, **options)
        except ImageNotFound as error:
            state = {"waiting": {"reason": "ErrImagePull", "message": error.explanation}}
            self._report(name, spec, "Pending", state)
            return
        self.containers[name] = container
        with suppress(APIError):  # The pod may be deleted at any moment.
            if name in self._deleted:
                self._remove(name)
            container.start()
            container.reload()
            self._connect(name, spec, container.attrs["NetworkSettings"])
            status = container.wait(timeout=None)["StatusCode"]
            said = container.logs(tail=80).decode() if status else ""
            ended = {"exitCode": status, "reason": "Error" if status else "Completed"}
            phase = "Failed" if status else "Succeeded"
            self._report(name, spec, phase, {"terminated": {**ended, "message": said}})

    def _mount(self, path):
        (source := self._folder / secrets.token_hex(4)).write_text(self.files[path])
        return f"{source}:{path}:ro"

    def _connect(self, name, spec, network):
        address = network["Networks"][self._network.name]["IPAddress"]
        delay_s, firewall = self.firewall_delay_s, self._denies_egress() and self.firewall
        if delay_s:
            self._report(name, spec, "Running", {"running": {}}, address)
            time.sleep(delay_s)
        if firewall and network["SandboxKey"]:
            command = ["nsenter", f"--net={network['SandboxKey']}", "iptables-restore"]
            subprocess.run(command, input=_NO_EGRESS.format(target=firewall), text=True)
        self._report(name, spec, "Running", {"running": {}}, address)

    def _denies_egress(self):
        policies = [each["spec"] for each in self._http.get(self._policies).json()["items"]]
        for_all = [each for each in policies if not each["podSelector"]]
        isolated = any("Egress" in each["policyTypes"] for each in for_all)
        return isolated and not any(each.get("egress") for each in policies)

    def _report(self, name, spec, phase, state, address=None):
        container = {key: spec["containers"][0][key] for key in ("name", "image")}
        container |= {"state": dict.fromkeys(("waiting", "running")) | state}
        status = {"phase": phase, "containerStatuses": [container]}
        answer = self._http.patch(
            f"{self._pods}/{name}/status",
            json={"status": status | ({"podIP": address} if address else {})},
            headers={"Content-Type": "application/merge-patch+json"},
        )
        assert answer.status_code in (200, 404), answer.text

    def _remove(self, name):
        if container := self.containers.get(name):
            with suppress(APIError):
                container.remove(force=True)
            self.containers.pop(name, None)


def _spawn(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _options(spec):
    """As a kubelet would have it. So there is no limit on processes, which a pod cannot ask for."""
    (container,) = spec["containers"]
    user, security = spec["securityContext"], container["securityContext"]
    limits = {key: parse_quantity(text) for key, text in container["resources"]["limits"].items()}
    volumes = {volume["name"]: volume["emptyDir"] for volume in spec["volumes"]}
    mounts = {
        mount["mountPath"]: ("ro" if mount.get("readOnly") else "rw")
        + f",exec,uid={user['runAsUser']}"  # Docker cannot make it writable for all.
        + f",size={parse_quantity(volumes[mount['name']]['sizeLimit']):.0f}"
        for mount in container["volumeMounts"]
    }
    return {
        "image": container["image"],
        "entrypoint": container["command"],
        "command": container["args"],
        "working_dir": container["workingDir"],
        "hostname": spec["hostname"],
        "environment": {"KUBERNETES_SERVICE_HOST": "kubernetes.invalid"},
        "user": f"{user['runAsUser']}:{user['runAsGroup']}",
        "read_only": security["readOnlyRootFilesystem"],
        "cap_drop": security["capabilities"]["drop"],
        "security_opt": [] if security["allowPrivilegeEscalation"] else ["no-new-privileges"],
        "mem_limit": int(limits["memory"]),
        "memswap_limit": int(limits["memory"]),
        "cpu_quota": int(limits["cpu"] * 100_000),
        "tmpfs": mounts,
    }
