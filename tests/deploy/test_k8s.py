"""deploy/k8s, as a real API server takes it."""

import os
import re

import pytest
import yaml

from flowpen_core.settings import Settings
from flowpen_sandbox.guest import tcp
from flowpen_sandbox.limits import Limits
from tests.support import cluster as clusters
from tests.support.cluster import MANIFESTS, ROOT, SANDBOXES


@pytest.fixture
def cluster():
    return clusters.cluster()


@pytest.fixture
def pods(cluster):
    """One of each component, as its controller made it under Pod Security."""

    def made():
        found = cluster.pods("flowpen")
        return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in found}

    cluster.wait(lambda: made().keys() == {"api", "worker", "migration"})
    return made()


def rights(cluster, account, namespace):
    user = f"--as=system:serviceaccount:{account}"
    table = cluster.kubectl("auth", "can-i", "--list", "--no-headers", user, "-n", namespace)
    return {" ".join(line.split()) for line in table.splitlines()}


def test_only_a_worker_has_rights_and_only_among_the_sandboxes(cluster):
    anyones = rights(cluster, "default:default", "default")
    assert rights(cluster, "flowpen:worker", SANDBOXES) - anyones == {
        "pods [] [] [create get delete]",
        "leases.coordination.k8s.io [] [] [create patch list delete]",
    }
    assert rights(cluster, "flowpen:worker", "flowpen") == anyones
    assert rights(cluster, "flowpen:default", SANDBOXES) == anyones
    assert rights(cluster, f"{SANDBOXES}:sandbox", SANDBOXES) == anyones


def test_only_a_worker_has_a_token(pods):
    has_token = [
        name for name, pod in pods.items() if any("projected" in v for v in pod["spec"]["volumes"])
    ]
    assert has_token == ["worker"]


@pytest.mark.parametrize("namespace", ["flowpen", SANDBOXES])
def test_a_pod_that_is_not_restricted_is_refused(cluster, namespace):
    with pytest.raises(AssertionError, match='violates PodSecurity "restricted'):
        cluster.kubectl("run", "plain", "--image=any", "--dry-run=server", "-n", namespace)


def test_sandboxes_have_no_egress_and_admit_only_workers(cluster, pods):
    policy = cluster.get("networkpolicy/sandboxes")["spec"]
    assert "Egress" in policy["policyTypes"] and "egress" not in policy
    ((source,), (port,)) = ((rule := policy["ingress"][0])["from"], rule["ports"])
    assert port["port"] == tcp.PORT
    namespace = cluster.get("namespace/flowpen")["metadata"]["labels"]
    assert source["namespaceSelector"]["matchLabels"].items() <= namespace.items()
    wanted = source["podSelector"]["matchLabels"].items()
    admitted = [name for name, pod in pods.items() if wanted <= pod["metadata"]["labels"].items()]
    assert admitted == ["worker"]


@pytest.mark.parametrize("name", ["api", "worker"])
def test_the_settings_are_valid_and_a_run_outlasts_no_shutdown(cluster, pods, name):
    (container,) = pods[name]["spec"]["containers"]
    shared = cluster.get(f"configmap/{container['envFrom'][0]['configMapRef']['name']}", "flowpen")
    settings = Settings.from_environment(shared["data"])
    assert (settings.sandbox, settings.sandbox_options.namespace) == ("kubernetes", SANDBOXES)
    grace_s = pods[name]["spec"]["terminationGracePeriodSeconds"]
    assert Limits().run_timeout_s < settings.drain_s < grace_s


def test_the_manuals_overlay_builds_with_keda_and_ships_no_secret(cluster, tmp_path):
    overlay = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.S)[1]
    overlay = overlay.replace("../flowpen/deploy/k8s", os.path.relpath(MANIFESTS, tmp_path))
    (tmp_path / "kustomization.yaml").write_text(overlay)
    built = {
        (each["kind"], each["metadata"]["name"]): each
        for each in yaml.safe_load_all(cluster.kubectl("kustomize", tmp_path))
    }
    assert "Secret" not in {kind for kind, _ in built}
    worker = built["Deployment", built["ScaledObject", "worker"]["spec"]["scaleTargetRef"]["name"]]
    assert "replicas" not in worker["spec"]
    (container,) = worker["spec"]["template"]["spec"]["containers"]
    settings = built["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
    assert container["image"].startswith("registry.example.com/")
    assert settings["FLOWPEN_SANDBOX_IMAGE"].startswith("registry.example.com/")
