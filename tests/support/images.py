"""Images for tests, built with no registry. `python -m tests.support.images` builds them all.

The base comes from debootstrap, which needs root on Debian. Elsewhere, set FLOWPEN_TEST_BASE to an
image that has Debian and Python. Each tag is a digest of what goes in, so nothing is built twice.
"""

import fcntl
import hashlib
import os
import shutil
import ssl
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RECIPES = Path(__file__).with_name("docker")
SUITE = "bookworm"
PACKAGES = "python3,python3-venv,ca-certificates,netbase,tzdata"
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"

os.environ.setdefault("TESTCONTAINERS_RYUK_DISABLED", "true")
# In turn with scripts/setup, which may be installing the browser.
_APT = ("flock", str(ROOT / "scripts/setup"), "apt-get")


def has_docker():
    return not _obstacle()


def require_docker():
    if reason := _obstacle():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@cache
def sandbox_image() -> str:
    sources = ["requirements.txt", "engine", "sandbox"]
    return _build("sandbox", ROOT, "sandbox/Dockerfile", sources)


@cache
def service_image() -> str:
    sources = [
        "pyproject.toml",
        "requirements.txt",
        "engine",
        "sandbox",
        "services",
        "cli",
        "examples",
    ]
    return _build("service", ROOT, "Dockerfile", sources)


@cache
def postgres_image() -> str:
    return _build("postgres", RECIPES, "postgres.Dockerfile", ["postgres.sh"])


@cache
def redis_image() -> str:
    return _build("redis", RECIPES, "redis.Dockerfile", ["redis.sh"])


@cache
def base_image() -> str:
    """Stands in for `python:3.11-slim-bookworm`, and trusts this machine's authorities."""
    require_docker()
    if given := os.environ.get("FLOWPEN_TEST_BASE"):
        return given
    trusted = Path(ssl.get_default_verify_paths().cafile or BUNDLE).read_bytes()
    digest = hashlib.sha256(f"{SUITE} {PACKAGES}".encode() + trusted)
    return _once("base", digest, partial(_bootstrap, trusted))


@cache
def _obstacle():
    if not shutil.which("docker") or not _succeeds("docker", "info"):
        return "no Docker engine answers here"
    if not os.environ.get("FLOWPEN_TEST_BASE") and (os.geteuid() or not _mirror()):
        return "a base image needs root on Debian; or set FLOWPEN_TEST_BASE=python:3.11-slim"
    return None


def _mirror():
    """The one that apt uses for Debian itself."""
    if not shutil.which("apt-get"):
        return None
    ask = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not _run(*ask):
        _run(*_APT, "update", "-qq")
    return next(iter(_run(*ask).split()), None)


def _bootstrap(trusted, tag):
    if not shutil.which("debootstrap"):
        _run(*_APT, "update", "-qq")
        _run(*_APT, "install", "-y", "-qq", "--no-install-recommends", "debootstrap")
    with tempfile.TemporaryDirectory() as scratch:
        root, archive = Path(scratch, "root"), f"{scratch}/root.tar"
        (root / "etc/dpkg/dpkg.cfg.d").mkdir(parents=True)
        (root / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
        # In a mount namespace, so that what it mounts is gone before the folder is removed.
        options = ("--variant=minbase", f"--include={PACKAGES}", SUITE, root, _mirror())
        _run("unshare", "--mount", "debootstrap", *options)
        (root / BUNDLE[1:]).write_bytes(trusted)
        dates = _run("apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date")
        (root / "etc/apt/apt.conf.d/dates").write_text(dates)
        unused = ["var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale", "dev"]
        excluded = [f"--exclude=./{folder}/*" for folder in unused]
        _run("tar", "-C", root, *excluded, "-cf", archive, ".")
        path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        variables = f"ENV PATH={path} PIP_CERT={BUNDLE} SSL_CERT_FILE={BUNDLE}"
        _run("docker", "import", "--change", variables, archive, tag)


def _build(name, context, dockerfile, sources):
    base = base_image()
    digest = hashlib.sha256(base.encode())
    for source in (context / each for each in (dockerfile, *sources)):
        for file in sorted([source, *source.rglob("*")]):
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(bytes(file.relative_to(context)) + file.read_bytes())
    # On the host's network, a build reaches the package indexes in the way that the host does.
    options = ("--force-rm", "--network=host", f"--build-arg=BASE={base}", "--file")
    build = partial(_run, "docker", "build", *options, context / dockerfile, context, "--tag")
    return _once(name, digest, build)


def _once(name, digest, build):
    tag = f"flowpen-test-{name}:{digest.hexdigest()[:12]}"
    with Path(tempfile.gettempdir(), f"flowpen-test-{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another thread or test run may be building it.
        if not _succeeds("docker", "image", "inspect", tag):
            build(tag)
    return tag


def _succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        images = (sandbox_image, service_image, postgres_image, redis_image)
        for built in [threads.submit(image) for image in images]:
            print(built.result())
