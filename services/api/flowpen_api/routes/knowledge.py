"""Knowledge bases, and a trial search of one."""

from typing import Annotated, Literal, Self

from fastapi import APIRouter, Depends, Response
from pydantic import Field, model_validator

from flowpen.errors import NotFound, RunError, UpstreamFailed
from flowpen.flow import Flow, Graph, Node, Ref
from flowpen.knowledge import requests
from flowpen_api.access import Member, TheCore
from flowpen_api.shapes import Body, Json, Name, OptionalName
from flowpen_core.errand import NODE, Errand
from flowpen_core.knowledge.base import DEFAULT_CHUNK_SIZE, Base
from flowpen_core.knowledge.bases import MAX_DESCRIPTION_LENGTH

router = APIRouter(tags=["knowledge"])

Description = Annotated[str, Field(max_length=MAX_DESCRIPTION_LENGTH)]
ChunkSize = Annotated[int, Field(ge=100, le=requests.MAX_CHUNK_LENGTH)]
Overlap = Annotated[int, Field(ge=0, le=requests.MAX_CHUNK_LENGTH)]
Share = Annotated[float, Field(ge=0, le=1)]

_MAX_ANSWER_BYTES = 32 * 2**20


class EmbeddingChoice(Body):
    kind: Literal["provider", "local", "none"] = "provider"
    provider: OptionalName = ""
    model: OptionalName = ""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.kind == "provider" and not (self.provider and self.model):
            raise ValueError("give `provider` and `model`, or the `kind` local or none")
        if (self.kind != "provider" and self.provider) or (self.kind == "none" and self.model):
            raise ValueError(
                f"the kind {self.kind} takes no {'provider' if self.provider else 'model'}"
            )
        return self


class NewBase(Body):
    name: Name
    embedding: EmbeddingChoice
    description: Description = ""
    chunk_size: ChunkSize = DEFAULT_CHUNK_SIZE
    chunk_overlap: Overlap | None = None


class BaseChange(Body):
    name: Name | None = None
    embedding: EmbeddingChoice | None = None
    description: Description | None = None
    chunk_size: ChunkSize | None = None
    chunk_overlap: Overlap | None = None


class Trial(Body):
    """What is left out is as in the component `retrieve`."""

    query: Annotated[str, Field(max_length=requests.MAX_QUERY_LENGTH)]
    threshold: Share | None = None
    keyword_weight: Share | None = None
    top_n: Annotated[int, Field(ge=1, le=requests.MAX_TOP_N)] | None = None
    top_k: Annotated[int, Field(ge=1, le=requests.MAX_TOP_K)] | None = None
    rerank_model: OptionalName | None = None
    rerank_provider: OptionalName | None = None


async def _named(member: Member, base: str) -> Base:
    if found := member.tenant.knowledge.get(base):
        return found
    raise NotFound(f"there is no knowledge base '{base}'")


NamedBase = Annotated[Base, Depends(_named)]
"""The base in the path, by id or name."""


@router.post("/knowledge", status_code=201)
async def create_base(core: TheCore, member: Member, body: NewBase) -> Json:
    base = await core.bases.create(member, {"chunk_overlap": body.chunk_size // 10} | body.given())
    return Json((await core.bases.shown([base]))[0], 201)


@router.get("/knowledge")
async def list_bases(core: TheCore, member: Member) -> Json:
    return Json(await core.bases.shown(member.tenant.bases))


@router.get("/knowledge/{base}")
async def read_base(core: TheCore, found: NamedBase) -> Json:
    return Json((await core.bases.shown([found]))[0])


@router.patch("/knowledge/{base}")
async def change_base(core: TheCore, member: Member, found: NamedBase, body: BaseChange) -> Json:
    return await read_base(core, await core.bases.change(member, found, body.given()))


@router.delete("/knowledge/{base}", status_code=204)
async def delete_base(core: TheCore, member: Member, found: NamedBase) -> Response:
    await core.bases.delete(member, found)
    return Response(status_code=204)


@router.post("/knowledge/{base}/search")
async def search_base(core: TheCore, member: Member, found: NamedBase, body: Trial) -> Json:
    node = Node(NODE, "retrieve", {"bases": [found.id], **body.given()})
    flow = Flow(Graph((node,), (), {name: Ref(NODE, name) for name in ("chunks", "sources")}))
    try:
        errand = Errand(flow, max_answer_bytes=_MAX_ANSWER_BYTES)
        return Json(await core.errands.perform(member.tenant, errand))
    except RunError as error:
        raise UpstreamFailed(error.problem.message, code=error.problem.code) from None
