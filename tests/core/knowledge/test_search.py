"""Filling and searching bases on both databases, with the worker's steps taken by hand."""

import io
from dataclasses import dataclass

import numpy as np
import pytest
from sqlalchemy import func, select, text, update

from flowpen.errors import TooLarge, Unavailable
from flowpen.files import File
from flowpen_cli.db import _move, _upgrade
from flowpen_core.core import Core, open_core
from flowpen_core.db.tables import metadata, tenants
from flowpen_core.knowledge import editions, terms
from flowpen_core.knowledge.base import Base
from flowpen_core.knowledge.intake import Superseded
from flowpen_core.knowledge.ranking import Query
from flowpen_core.knowledge.search import Searcher
from flowpen_core.knowledge.terms import terms_of, tokens_of_chunk
from flowpen_core.knowledge.vector_set import Quantised, VectorSet
from flowpen_core.settings import Settings
from flowpen_core.store import leases
from flowpen_core.tenant import Actor, Caller
from tests.support.model_server import vector_of
from tests.support.servers import PASSWORD
from tests.support.service import postgres_rows

KEY = "a-key-that-is-long-enough-for-these-tests"
OPERATOR = Actor("", "operator")
FACTS = [
    "Refunds are paid within a week.",
    "Refunds, refunds, refunds: our refund policy is about refunding.",
    "The office is closed on Sundays.",
    "退款申请须在收货后七天内提交",
    "贷款利率每年调整一次",
]


def settings_for(folder, url=""):
    return Settings(str(folder), admin_key=KEY, secret_key=KEY, database_url=url)


def vector(words):
    return np.array(vector_of(words), np.float32)


@dataclass
class Shelf:
    """A tenant with one base."""

    core: Core
    caller: Caller
    base: Base
    searcher: Searcher

    @classmethod
    async def of(cls, core, name="acme", kind="local", **quotas):
        tenant_id = (await core.tenants.create(OPERATOR, name)).id
        await core.tenants.change_quotas(OPERATOR, tenant_id, quotas)
        caller = Caller("key", "ann", await core.tenants.get(name), "admin")
        fields = {"name": "a", "description": "", "chunk_size": 100, "chunk_overlap": 0}
        base = await core.bases.create(caller, fields | {"embedding": {"kind": kind}})
        await leases.beat(core.db, "one")
        return cls(core, caller, base, Searcher(core.db, 1))

    def upload(self, content=b"a", replacing=""):
        file = File("a.txt"), io.BytesIO(content)
        return self.core.documents.add(self.caller, self.base, *file, replacing)

    def claim(self, worker="one"):
        return self.core.intake.claim(self.caller.tenant.id, worker)

    async def store(self, step, texts):
        intake, tenant = self.core.intake, self.caller.tenant
        rows = [
            {"position": at, "place": "", "text": each, "terms": tokens_of_chunk(self.base, each)}
            for at, each in enumerate(texts)
        ]
        await intake.add_chunks(step, tenant, rows)
        await intake.parsed(step, len(rows))
        if self.base.has_vectors:
            stored = await intake.texts(step, 0, len(rows))
            await intake.add_vectors(step, tenant, {n: vector(t).tobytes() for n, t in stored})

    async def add(self, *texts, replacing=""):
        document = await self.upload(replacing=replacing)
        await self.store(step := await self.claim(), texts)
        await self.core.intake.publish(step, len(texts))
        return document

    async def search(self, words, weight=1.0, top_n=8):
        query = Query(words, vector(words) if weight < 1 else None, weight, 1024, top_n)
        hits = await self.searcher.search(self.caller.tenant.id, [self.base], query)
        return {hit.text: hit.score for hit in hits}


@pytest.fixture(params=["sqlite", "postgres"])
async def core(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else ""
    async with open_core(settings_for(tmp_path, url)) as (opened, _):
        yield opened


async def test_keywords_and_meaning_are_weighed_by_one_tenants_text_alone(core, monkeypatch):
    monkeypatch.setattr(terms, "_mark", lambda base: "0000")  # As when two ids end alike.
    shelf = await Shelf.of(core)
    await shelf.add(*FACTS)

    assert await shelf.search("What is a REFUND?") == pytest.approx({FACTS[1]: 1, FACTS[0]: 0.8})
    assert list(await shelf.search("怎么申请退款")) == FACTS[3:]
    assert await shelf.search('giraffe" OR * NEAR(\0') == await shelf.search("?") == {}
    cosine = float(vector("office refunds") @ vector(FACTS[2]))
    keywords = (await shelf.search("office refunds"))[FACTS[2]]
    for weight in 0, 0.3:
        score = (await shelf.search("office refunds", weight))[FACTS[2]]
        assert score == pytest.approx(weight * keywords + (1 - weight) * cosine, abs=0.003)

    before = await shelf.search("office refunds", 0.3)
    await (await Shelf.of(core, "neighbour")).add(*["office"] * 30)
    assert await shelf.search("office refunds", 0.3) == before


async def test_a_search_sees_each_change_whole_and_at_once(core):
    shelf = await Shelf.of(core)
    await shelf.add("tea stays")
    old = await shelf.add("old tea")
    assert set(await shelf.search("tea", 0.5)) == {"tea stays", "old tea"}

    await shelf.upload(replacing=old.id)
    await shelf.store(step := await shelf.claim(), ["new tea", "more tea"])
    assert set(await shelf.search("tea", 0.5)) == {"tea stays", "old tea"}
    await core.intake.publish(step, 2)
    assert set(await shelf.search("tea", 0.5)) == {"tea stays", "new tea", "more tea"}

    # On SQLite, the next chunk takes the id of a deleted one.
    await core.documents.delete(shelf.caller, old)
    await shelf.add("a", "coffee")
    assert await shelf.search("coffee", 0, top_n=1) == pytest.approx({"coffee": 1}, abs=0.003)
    assert list(await shelf.search("tea")) == ["tea stays"]


async def test_a_lost_workers_document_goes_to_another_but_not_for_ever(core):
    shelf = await Shelf.of(core)
    document, _ = await shelf.upload(), await leases.beat(core.db, "two")
    first = await shelf.claim()
    assert (await shelf.claim("two"), await core.intake.waiting("two", [])) == (None, [])

    await core.watch.bury("one")
    assert await core.intake.waiting("two", []) == [shelf.caller.tenant.id]
    assert (await shelf.claim("two")).document_id == document.id
    with pytest.raises(Superseded):
        await shelf.store(first, ["late"])

    for lost, following in ("two", "three"), ("three", "four"):
        await core.watch.bury(lost)
        await leases.beat(core.db, following)
        await shelf.claim(following)
    assert (await core.documents.get(shelf.base, document.id)).error.code == "worker_lost"


async def test_all_bytes_are_counted_limited_and_given_back(core):
    def counted_and_held(connection):
        sized = [table for table in metadata.tables.values() if "size" in table.c]
        held = {each.name: connection.scalar(select(func.sum(each.c.size))) for each in sized}
        counted = connection.scalar(select(func.sum(tenants.c.stored_bytes)))
        assert counted == sum(filter(None, held.values()))
        return {name for name, size in held.items() if size} - {"audit_log"}

    shelf = await Shelf.of(core, max_stored_mb=3)
    await shelf.add(*FACTS * 30)
    large = await shelf.upload(content := bytes(range(256)) * 8000)
    with pytest.raises(TooLarge, match="max_stored_mb"):
        await shelf.upload(content)

    pieces = core.documents.content(large.edition_id, large.length)
    assert b"".join([piece async for piece in pieces]) == content
    assert len(await core.db.read(counted_and_held)) == 5
    # As a process that died while it deleted would leave it.
    gone = update(metadata.tables["editions"]).filter_by(id=large.id).values(status="gone")
    await core.db.write(lambda connection: connection.execute(gone).close())
    await editions.sweep(core.db)
    assert await core.documents.piece(large.id, 0) is None
    await core.bases.delete(shelf.caller, shelf.base)
    assert await core.db.read(counted_and_held) == set()
    if not core.settings.database_url:
        check = text("INSERT INTO chunk_terms (chunk_terms, rank) VALUES ('integrity-check', 1)")
        await core.db.write(lambda connection: connection.execute(check).close())


async def test_bases_move_whole_to_a_postgresql_that_gets_pgvector_later(postgres, tmp_path):
    async with open_core(settings_for(tmp_path)) as (core, _):
        shelf = await Shelf.of(core)
        await shelf.add(*FACTS)
        on_sqlite = await shelf.search("office refunds", 0.3)
    url = postgres.new_database()
    postgres_rows(url, f"CREATE ROLE ordinary LOGIN PASSWORD '{PASSWORD}'")
    postgres_rows(url, "GRANT ALL ON SCHEMA public TO ordinary")
    settings = settings_for(tmp_path, url.replace("//postgres:", "//ordinary:"))

    await _move(settings)

    async with open_core(settings) as (core, _):
        shelf.core, shelf.searcher = core, Searcher(core.db, 1)
        await shelf.add("Another office.")
        await core.documents.delete(shelf.caller, (await core.documents.page(shelf.base, "", 9))[1])
        assert list(await shelf.search("Sunday")) == [FACTS[2]]
        for attempt in shelf.search("office", 0.3), Shelf.of(core, "other"):
            with pytest.raises(Unavailable, match="CREATE EXTENSION vector"):
                await attempt
        postgres_rows(url, "CREATE EXTENSION vector")
        await _upgrade(settings)
        assert await shelf.search("office refunds", 0.3) == pytest.approx(on_sqlite, abs=0.003)


def test_the_short_list_holds_the_nearest_vectors():
    random = np.random.default_rng(1)
    # Far from the origin and of low rank, as embeddings are.
    vectors = (random.normal(size=(6050, 48)) @ random.normal(size=(48, 300)) + 9).astype("f")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    stored, queries = vectors[50:], vectors[:50]
    held = VectorSet(Quantised.of(stored))

    found = [np.isin(held.nearest(q, 10)[0], np.argsort(stored @ q)[-10:]) for q in queries]

    assert np.mean(found) > 0.97


@pytest.mark.parametrize(
    ("written", "asked"),
    [("Café", "CAFE"), ("policies", "policy"), ("ＡＰＩ", "api"), ("Straße", "strasse")],  # noqa: RUF001
)
def test_spellings_of_a_word_are_one_term(written, asked):
    assert terms_of(written) == terms_of(asked) == [terms_of(asked)[0]]


def test_scripts_are_cut_by_their_own_rules():
    assert terms_of("用GPT4写 東京 हिन्दी") == ["用", "gpt4", "写", "東", "京", "東京", "हिन्दी"]
