"""Has environments built. The worker that takes the errand stores all that comes of it."""

from flowpen.errors import FlowpenError, RunError, Unavailable
from flowpen.needs import Need
from flowpen_core.core import Core
from flowpen_core.errand import NODE, Errand, building_errand, calling
from flowpen_core.packages import PackageList
from flowpen_core.policy import require_packages_allowed
from flowpen_core.run import Run
from flowpen_core.tenant import Caller


async def change_packages(core: Core, admin: Caller, wanted: PackageList) -> tuple[str, Run]:
    """Gives the environment's id and its errand, which is under way."""
    require_packages_allowed(admin.tenant.policy)
    environment_id = await core.environments.draft(admin, wanted)
    return environment_id, await _begin(core, admin, building_errand(wanted, environment_id))


async def install_for_provider(core: Core, admin: Caller, provider_id: str) -> None:
    """Raises `RunError` if that fails."""
    environment_id = await core.environments.draft(admin, PackageList(), provider_id)
    flow = calling("flowpen.tools.errands:install", {"key": provider_id}, "result")
    errand = Errand(flow, needs=(Need("tool", provider_id, NODE),), installs=environment_id)
    run = await core.runs.wait(await _begin(core, admin, errand))
    if run.error:
        raise RunError(run.error.message, code=run.error.code)
    if run.status != "succeeded":
        raise Unavailable("the server is stopping")


async def _begin(core: Core, admin: Caller, errand: Errand) -> Run:
    try:
        run = await core.errands.begin(await core.tenants.newest(admin.tenant.id), errand)
    except FlowpenError as error:
        await core.environments.fail(admin.tenant.id, errand.installs, error.problem)
        raise
    await core.environments.note(errand.installs, run_id=run.id)
    return run
