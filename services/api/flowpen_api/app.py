"""Puts the routes together."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.types import ASGIApp

from flowpen.limits import MAX_FILE_BYTES
from flowpen_api import console_files, errors
from flowpen_api.access import RequireKey
from flowpen_api.doorway import Doorway
from flowpen_api.routes import (
    bindings,
    builder,
    catalog,
    dify_app,
    dify_conversations,
    dify_run,
    documents,
    editing,
    files,
    flow_files,
    flows,
    health,
    interface,
    keys,
    knowledge,
    langflow_build,
    langflow_monitor,
    langflow_run,
    langflow_server,
    langflow_workflows,
    lending,
    lfx_serve,
    mcp,
    messages,
    oidc,
    oidc_sign_in,
    openai_api,
    packages,
    policy,
    projects,
    provider_help,
    ragflow_agents,
    ragflow_run,
    runs,
    secrets,
    sessions,
    tenants,
    tool_sign_in,
    tools,
    users,
    workers,
)
from flowpen_core.core import Core
from flowpen_core.monitoring import Sandboxes, tracing

# A flow file of the largest size, and the form around it.
MAX_BODY_BYTES = MAX_FILE_BYTES + 64 * 1024

_PREFIX = "/api/v1"

# Paths are tried in this order, so the busiest come first.
_ROUTES = (
    langflow_run,
    runs,
    mcp,
    ragflow_run,
    flows,
    projects,
    messages,
    interface,
    secrets,
    provider_help,
    lending,
    sessions,
    oidc_sign_in,
    workers,
    tenants,
    keys,
    users,
    policy,
    catalog,
    tools,
    tool_sign_in,
    bindings,
    packages,
    knowledge,
    documents,
    ragflow_agents,
    editing,
    builder,
    langflow_build,
    langflow_monitor,
    langflow_server,
    flow_files,
)
_ELSEWHERE = (
    *((module, "/v1") for module in (dify_app, dify_conversations)),
    *((module, "/api/v2") for module in (langflow_workflows, files)),
    *((module, "") for module in (oidc, lfx_serve)),
)


class _App(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        slashed = [
            (method, prefix + route.path)
            for module, prefix in (*((each, _PREFIX) for each in _ROUTES), *_ELSEWHERE)
            for route in module.router.routes
            if isinstance(route, APIRoute) and route.path.endswith("/")
            for method in route.methods or ()
        ]
        return Doorway(super().build_middleware_stack(), slashed)


def create_app(core: Core, sandboxes: Sandboxes | None = None) -> FastAPI:
    app = create_probes(core, sandboxes)
    for module in _ROUTES:
        app.include_router(module.router, prefix=_PREFIX)
        if module is runs:
            for router in dify_run.router, openai_api.router, openai_api.responses_router:
                app.include_router(router, prefix="/v1")
            app.include_router(openai_api.responses_router, prefix=_PREFIX)
    for module, prefix in _ELSEWHERE:
        app.include_router(module.router, prefix=prefix)
    console_files.install(app)
    return app


def create_probes(core: Core, sandboxes: Sandboxes | None) -> FastAPI:
    """All that a worker serves."""
    app = _App(
        title="Flowpen",
        version=version("flowpen"),
        max_body_size=MAX_BODY_BYTES,
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={
            "tracing": tracing.is_on(),
            "exclude": lambda scope: not scope["path"].startswith(("/api/", "/v1/")),
            "operation_spans": False,
            "metrics": False,
            "logs": False,
        },
    )
    app.state.core = core
    app.state.sandboxes = sandboxes
    app.add_middleware(RequireKey, core=core)
    errors.install(app)
    app.include_router(health.router)
    return app
