import asyncio
import subprocess
import sys

import pytest
import uvloop

from flowpen.errors import Unavailable
from flowpen_sandbox.backends.bubblewrap import Bubblewrap
from flowpen_sandbox.limits import Limits
from flowpen_worker.pool import SandboxPool
from tests.sandbox.harness import Tenants, is_gone, open_tenants, sandbox_processes, until

WAIT = "import time\ndef main(): print('up'); time.sleep(600)"
# Forks share their parent's addresses, and a new interpreter gets random ones.
WHICH_SANDBOX = "import sys\ndef main(): return id(sys)"


async def test_a_tenant_keeps_its_sandbox_and_shares_it_with_no_other():
    async with open_tenants() as tenants:
        ann = await asyncio.gather(*(tenants.result(WHICH_SANDBOX) for _ in range(30)))
        assert len(set(ann)) == len(tenants.pool) == 1
        assert await tenants.result(WHICH_SANDBOX, tenant="bob") != ann[0]
        processes = sandbox_processes()
    assert all(map(is_gone, processes))


async def test_the_least_recently_used_idle_sandbox_makes_room():
    async with open_tenants(max_sandboxes=2) as tenants:
        ann = await tenants.result(WHICH_SANDBOX)
        bob = await tenants.result(WHICH_SANDBOX, tenant="bob")
        await tenants.result(WHICH_SANDBOX)
        await tenants.pool.warm("cy", Limits())
        assert len(tenants.pool) == 2
        assert await tenants.result(WHICH_SANDBOX) == ann
        assert await tenants.result(WHICH_SANDBOX, tenant="bob") != bob


async def test_a_tenant_that_is_never_idle_does_not_keep_the_only_slot():
    async with open_tenants(max_sandboxes=1) as tenants:
        async with tenants.running(WAIT):
            bob = asyncio.create_task(tenants.result(WHICH_SANDBOX, tenant="bob"))
            await asyncio.sleep(0)
            anns_next = asyncio.create_task(tenants.run(WAIT))
        assert await bob
        anns_next.cancel()
        await asyncio.wait([anns_next])


async def test_tenants_wait_their_turn_when_every_sandbox_is_busy():
    async with open_tenants(max_sandboxes=1) as tenants:
        async with tenants.running(WAIT):
            names = ("bob", "cy", "bob")
            runs = [asyncio.create_task(tenants.result(WHICH_SANDBOX, tenant=n)) for n in names]
            await tenants.result(WHICH_SANDBOX)
            assert not any(run.done() for run in runs)
        bob, cy, _ = await asyncio.gather(*runs)
        assert bob != cy
        assert len(tenants.pool) == 1


async def test_an_idle_sandbox_is_evicted_and_a_busy_one_is_not():
    async with open_tenants(idle_s=0.05) as tenants, tenants.running(WAIT) as busy:
        await tenants.pool.warm("bob", Limits())
        await until(lambda: len(tenants.pool) == 1)
        assert not busy.task.done()


async def test_new_limits_hold_for_the_next_run_while_an_earlier_one_goes_on():
    allocate = "def main(): return len(b'x' * 80_000_000)"
    async with open_tenants() as tenants:
        async with tenants.running(WAIT) as earlier:
            run = await tenants.run(allocate, limits=Limits(memory_mb=50))
            assert run.error.code == "memory_limit"
            assert not earlier.task.done()
        await until(lambda: len(tenants.pool) == 1)


@pytest.mark.parametrize("victim", ["parent", "link"])
async def test_a_harmed_sandbox_fails_its_runs_and_is_replaced(victim):
    async with open_tenants() as tenants, tenants.running(WAIT) as run:
        parent = sandbox_processes()[1]
        link = min(parent.children(), key=lambda child: (child.create_time(), child.pid))
        (parent if victim == "parent" else link).kill()
        assert (await run.task).error.code == "sandbox_lost"
        assert await tenants.result("def main(): return 1") == 1


async def test_a_run_cancelled_during_the_start_leaves_the_sandbox_to_others():
    async with open_tenants() as tenants:
        first, second = (asyncio.create_task(tenants.result("def main(): return 1")) for _ in "12")
        await until(lambda: len(tenants.pool))
        first.cancel()
        assert await second == 1


async def test_a_start_that_fails_is_reported_and_tried_again():
    class FailsOnce(Bubblewrap):
        async def start(self, tenant, limits):
            self.start = super().start
            raise Unavailable("the remedy")

    async with open_tenants(FailsOnce, max_sandboxes=1) as tenants:
        with pytest.raises(Unavailable, match="the remedy"):
            await tenants.run(WAIT)
        assert await tenants.result("def main(): return 1") == 1


async def test_only_tenants_that_use_a_library_get_it_preloaded():
    loaded = "import sys\ndef main(): return [name in sys.modules for name in ('numpy', 'this')]"
    async with open_tenants() as tenants:
        await tenants.result("import numpy, this\ndef main(): pass")
        assert await tenants.result(loaded) == [True, False]
        assert await tenants.result(loaded, tenant="bob") == [False, False]


async def test_closing_the_pool_ends_its_runs_and_refuses_more():
    async with open_tenants() as probe:
        await probe.pool.warm("ann", Limits())
    async with SandboxPool(Bubblewrap(), max_sandboxes=1, idle_s=60) as pool:
        tenants = Tenants(pool)
        await pool.warm("ann", Limits())
        busy, waiting = (asyncio.create_task(tenants.run(WAIT, tenant=n)) for n in ("ann", "bob"))
        await asyncio.sleep(0)
    assert (await busy).error.code == "sandbox_lost"
    with pytest.raises(Unavailable, match="shutting down"):
        await waiting


def test_it_works_on_uvloop():
    async def echo(reader, writer):
        writer.write(await reader.read())
        writer.close()

    async def main():
        async with (
            open_tenants() as tenants,
            await asyncio.start_server(echo, "127.0.0.1") as echoer,
        ):
            tenants.allowed["echo.test", 7] = echoer.sockets[0].getsockname()[1]
            return await tenants.result("""
                import socket
                def main():
                    connection = socket.create_connection(("echo.test", 7))
                    connection.sendall(b"x" * 10**6), connection.shutdown(socket.SHUT_WR)
                    return len(connection.makefile("rb").read())
            """)

    assert uvloop.run(main()) == 10**6


async def test_no_process_remains_after_the_server_is_killed(pytestconfig):
    async with open_tenants() as probe:
        await probe.pool.warm("ann", Limits())
    server = """if True:
        import asyncio
        from tests.sandbox.harness import open_tenants
        code = "import os\\nos.system('setsid sleep 600 &'); print(); os.system('sleep 600')"
        async def main():
            async with open_tenants() as tenants, tenants.running(code):
                print("running", flush=True)
                await asyncio.Future()
        asyncio.run(main())
    """
    command = [sys.executable, "-c", server]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as process:
        assert process.stdout.readline() == b"running\n"
        processes = sandbox_processes(process.pid)
        process.kill()
    assert len(processes) >= 5
    await until(lambda: all(map(is_gone, processes)))


def test_importing_the_pool_loads_nothing_heavy():
    code = "import sys, flowpen_worker.pool; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "sqlalchemy", "httpx", "httpx2", "flowpen.scheduler"} & set(loaded)
