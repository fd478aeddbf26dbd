"""A real S3 server, MinIO, on loopback. It keeps its port and its objects over a restart."""

import itertools
import subprocess

import httpx2
from obstore.store import S3Store

from tests.support.programs import program
from tests.support.servers import PASSWORD, free_port, until
from tests.support.service import PATIENCE_S

BUCKET = "flowpen"


class S3:
    def __init__(self, folder):
        self._folder = folder
        self._address = f"127.0.0.1:{free_port()}"
        self._numbers = itertools.count()
        url = f"http://{self._address}"
        self.variables = {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "flowpen",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            # No client of a test may look for credentials at a metadata address.
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": url,
        }

    def __enter__(self):
        (self._folder / "objects" / BUCKET).mkdir(parents=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        variables = {
            "HOME": self._folder,
            "MINIO_ROOT_USER": "flowpen",
            "MINIO_ROOT_PASSWORD": PASSWORD,
            **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off"),
        }
        command = [program("minio"), "server", "--quiet", "--address", self._address, "objects"]
        self._process = subprocess.Popen(command, cwd=self._folder, env=variables)
        until(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait(PATIENCE_S)

    def new_store(self):
        """The settings of an installation with a prefix of its own."""
        return {"FILES_URL": f"s3://{BUCKET}/of/{next(self._numbers)}", **self.variables}

    def keys(self, url):
        names = self.variables.keys() - {"AWS_EC2_METADATA_DISABLED"}
        config = {name: self.variables[name] for name in names}
        store = S3Store.from_url(url, config=config, client_options={"allow_http": True})
        return [each["path"] for each in store.list().collect()]

    def _answers(self):
        assert self._process.poll() is None, "MinIO has exited"
        try:
            url = f"http://{self._address}/minio/health/cluster"
            return httpx2.get(url, trust_env=False).is_success
        except httpx2.TransportError:
            return False
