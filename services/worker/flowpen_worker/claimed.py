"""Carries out a run that a worker has claimed, with what its tenant has stored."""

import logging
from functools import partial
from typing import Any

from msgspec import Struct, to_builtins

from flowpen.errors import FlowpenError
from flowpen.host import ChatMessage, HistoryRequest
from flowpen.pauses import Resume
from flowpen_core.chores import patiently
from flowpen_core.core import Core
from flowpen_core.given_variables import with_variables
from flowpen_core.monitoring import codes, tracing
from flowpen_core.prepared import PreparedFlow
from flowpen_core.run import INTERNAL_ERROR, SOURCES, Leavings, Result, RunStarted
from flowpen_core.store.claims import Claim
from flowpen_core.store.conversation_state import KEPT_FILES, read_state, with_kept_files
from flowpen_core.store.messages import newest_messages
from flowpen_core.tenant import Tenant
from flowpen_core.turns import Turns
from flowpen_sandbox.sandbox import Sandbox
from flowpen_worker import installations
from flowpen_worker.assignment import Assignment, Interrupt
from flowpen_worker.conversation import Conversation
from flowpen_worker.egress import tenants_guard
from flowpen_worker.executor import Executor
from flowpen_worker.server_stores import ServerStores

logger = logging.getLogger("flowpen.worker")

# Long enough for the database to restart, or to fail over.
_PATIENCE_S = 30.0
# One can be long, and a run can ask for hundreds.
_HISTORY_READS = Turns()


async def carry_out(
    core: Core, executor: Executor, claim: Claim, interrupt: Interrupt, sandbox: Sandbox | None
) -> tuple[Result, Leavings]:
    """The result, and what else to store with it. Whatever goes wrong is in the result."""
    ids: tracing.Attributes = {
        "flowpen.run.id": claim.run_id,
        "flowpen.tenant.id": claim.tenant_id,
        "flowpen.flow.id": claim.flow_id,
    }
    with tracing.span("run", "consumer", claim.request.traceparent, ids) as span:
        result, left = await _carry_out(core, executor, claim, interrupt, sandbox, span.traceparent)
        if result.error:
            span.fail(codes.known(result.error.code))
    return result, left


async def _carry_out(
    core: Core,
    executor: Executor,
    claim: Claim,
    interrupt: Interrupt,
    sandbox: Sandbox | None,
    traceparent: str,
) -> tuple[Result, Leavings]:
    errand = claim.request.errand
    new_session = claim.session_id if claim.request.new_session else None
    conversation = Conversation(partial(_history, core, claim), new_session)
    conversation.begin_with(claim.session_id, claim.request)
    emit = _unheard if errand else claim.events.append
    reply, left = claim.request.reply, Leavings(conversation.said)
    if not reply:
        emit(RunStarted(claim.run_id, claim.flow_id, claim.session_id))
    try:
        tenant, prepared = await patiently(partial(_admitted, core, claim), _PATIENCE_S)
        guard = tenants_guard(tenant, core.settings.allowed_hosts)
        if prepared.flow.state and not new_session:
            where = claim.flow_id, claim.owner, claim.session_id
            read = partial(core.db.read, lambda connection: read_state(connection, *where))
            conversation.state = await patiently(read, _PATIENCE_S)
        kept = conversation.state.pop(KEPT_FILES, [])
        files = [*kept, *claim.request.files]
        stores = ServerStores(core, executor.fetcher, claim.flow_version)
        run = Assignment(
            tenant=tenant,
            prepared=prepared,
            run_id=claim.run_id,
            flow_id=claim.flow_id,
            session_id=claim.session_id,
            inputs=claim.request.inputs,
            conversation=conversation,
            emit=emit,
            code_guard=guard,
            model_guard=guard,
            files=files,
            owner=claim.owner,
            passed_headers=claim.private.headers,
            stores=stores,
            interrupt=interrupt,
            traceparent=traceparent,
            sandbox=sandbox,
            resume=Resume(claim.snapshot, reply, claim.resumes) if reply else None,
            traced=claim.request.traced,
        )
        if errand and errand.installs:
            result = await installations.install(core, executor.installer, run, errand.installs)
        else:
            result = await executor.execute(run)
        result.outputs.pop(SOURCES, None)
        if claim.request.cites and (sources := _sources(claim, stores)):
            result.outputs[SOURCES] = sources
        state = with_kept_files(conversation.state, conversation.changed_state, kept, files)
        left = Leavings(conversation.said, state, run.snapshot)
    except FlowpenError as error:
        result = Result(error=error.problem)
    except Exception:
        logger.exception("Run %s failed inside the worker", claim.run_id)
        result = Result(error=INTERNAL_ERROR)
    if not errand:
        return result, left
    problem = result.error or errand.oversize(result.outputs)
    return Result(error=problem) if problem else Result(outputs=result.outputs), Leavings()


def _sources(claim: Claim, stores: ServerStores) -> list[Any]:
    earlier = claim.earlier.outputs.get(SOURCES, []) if claim.earlier else []
    return list({each["id"]: each for each in earlier + to_builtins(stores.found)}.values())


async def _admitted(core: Core, claim: Claim) -> tuple[Tenant, PreparedFlow]:
    """Policy, the catalog, providers and variables may have changed while the run waited."""
    tenant = await core.tenants.at(claim.tenant_id, claim.tenant_revision)
    if errand := claim.request.errand:
        judged = errand.judged_for(tenant)
        return tenant, await core.callees.admit(judged, errand.admit(tenant), None, keep=False)
    prepared = await core.flows.files.prepared(
        tenant, claim.flow_id, claim.flow_version, claim.private.tweaks, claim.request.only_node
    )
    tenant = with_variables(tenant, claim.private.variables)
    return tenant, await core.callees.admit(tenant, prepared, claim.request.only_flow)


async def _history(core: Core, claim: Claim, request: HistoryRequest) -> list[ChatMessage]:
    read = partial(newest_messages, flow_id=claim.flow_id, owner=claim.owner, request=request)
    in_turn = partial(_HISTORY_READS.take, claim.tenant_id, partial(core.db.read, read))
    return await patiently(in_turn, _PATIENCE_S)


def _unheard(event: Struct) -> None:
    """An errand leaves nothing but its answer."""
