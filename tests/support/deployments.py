"""The ways to deploy Flowpen that tests run on, and the installations that they share."""

from contextlib import ExitStack

import pytest

from tests.support.servers import scaled
from tests.support.service import Service, require_sandbox

ONE_MACHINE, SCALED_OUT = "one machine", "scaled out"

on_one_machine = pytest.mark.parametrize("deployment", [ONE_MACHINE], indirect=True)

# For a whole file. A container for each new tenant takes seconds, so the rest use bubblewrap.
in_containers = pytest.mark.in_containers

_shared = {}


class Deployment:
    def __init__(self, request):
        self._request = request
        self.is_scaled = request.param == SCALED_OUT
        self._docker = self.is_scaled and bool(request.node.get_closest_marker(in_containers.name))
        if self.is_scaled:
            self._servers = [request.getfixturevalue(name) for name in ("postgres", "redis", "s3")]
        else:
            require_sandbox()

    def __call__(self):
        """The settings of a new installation."""
        if not self.is_scaled:
            return {}
        postgres, redis, s3 = self._servers
        return {"workers": 1, **scaled(postgres, redis, docker=self._docker), **s3.new_store()}

    def shared(self, name, **settings):
        """The installation of this name, which the first caller starts and the last test ends."""
        key = name, self.is_scaled, self._docker
        if key not in _shared:
            folder = self._request.getfixturevalue("tmp_path_factory").mktemp(name)
            stack = ExitStack()
            _shared[key] = stack.enter_context(Service(folder, DRAIN_S=0, **settings, **self()))
            self._request.session.addfinalizer(stack.close)
        return _shared[key]
