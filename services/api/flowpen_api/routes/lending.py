"""The operator's model providers, and their loans to tenants."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from flowpen_api.access import ManagedTenant, Operator, TheCore
from flowpen_api.routes.secrets import ProviderFields, ProviderFieldsChange
from flowpen_api.shapes import Body, Json, Name
from flowpen_core.store.loans import Period

router = APIRouter(tags=["lending"])

Models = Annotated[list[Name], Field(max_length=1_000, description="Empty allows any.")]
OutputTokens = Annotated[int, Field(ge=1, le=10_000_000, description="The longest answer.")]


class NewLentProvider(ProviderFields):
    models: Models = []
    max_output_tokens: OutputTokens = 4_096


class LentProviderChange(ProviderFieldsChange):
    models: Models | None = None
    max_output_tokens: OutputTokens | None = None


class Terms(Body):
    token_budget: Annotated[int, Field(ge=0, le=10**15)]
    period: Period = "month"
    fallback: bool = False


@router.post("/lent-providers", status_code=201)
async def create_lent_provider(core: TheCore, operator: Operator, body: NewLentProvider) -> Json:
    return Json(await core.lent_providers.create(operator, body.given()), 201)


@router.get("/lent-providers")
async def list_lent_providers(core: TheCore, operator: Operator) -> Json:
    return Json(await core.lent_providers.all())


@router.patch("/lent-providers/{provider_id}")
async def change_lent_provider(
    core: TheCore, operator: Operator, provider_id: str, body: LentProviderChange
) -> Json:
    return Json(await core.lent_providers.update(operator, provider_id, body.given()))


@router.delete("/lent-providers/{provider_id}", status_code=204)
async def delete_lent_provider(core: TheCore, operator: Operator, provider_id: str) -> Response:
    await core.lent_providers.delete(operator, provider_id)
    return Response(status_code=204)


@router.get("/tenants/{tenant_id}/loans")
async def list_loans(core: TheCore, tenant: ManagedTenant) -> Json:
    return Json(await core.loans.all(tenant.id))


@router.put("/tenants/{tenant_id}/loans/{provider_id}")
async def lend(
    core: TheCore, operator: Operator, tenant: ManagedTenant, provider_id: str, body: Terms
) -> Json:
    return Json(await core.loans.put(operator, tenant.id, provider_id, body.given()))


@router.delete("/tenants/{tenant_id}/loans/{provider_id}", status_code=204)
async def end_loan(
    core: TheCore, operator: Operator, tenant: ManagedTenant, provider_id: str
) -> Response:
    await core.loans.delete(operator, tenant.id, provider_id)
    return Response(status_code=204)
