import json

import pytest

from flowpen.errors import RunError
from flowpen.llm import Embed, ModelChoice, Rerank
from tests.support.model_caller import JSON
from tests.support.model_server import Failure, Raw, vector_of


async def test_texts_are_embedded_in_batches_by_the_model_named(caller, server):
    texts, access = [f"text {number}" for number in range(40)], caller.access()
    server.script(Failure(429, retry_after="0"))
    vectors = await access.embed(Embed(ModelChoice("embedder"), texts, dimensions=8))
    assert vectors == [vector_of(text, 8) for text in texts]
    assert [len(each.body["input"]) for each in server.requests] == [32, 32, 8]
    assert {each.body["model"] for each in server.requests} == {"embedder"}
    assert access.usage.input_tokens == 80


@pytest.mark.parametrize("vectors", [[[1.0]], [[1.0], [1.0, 2.0]], [[], []], [["x"], ["y"]]])
async def test_vectors_that_do_not_fit_the_texts_are_an_error(caller, server, vectors):
    data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    server.script(Raw(json.dumps({"data": data}).encode(), headers=JSON))
    with pytest.raises(RunError, match="The model server at"):
        await caller.access().embed(Embed(ModelChoice("embedder"), ["a", "b"]))


async def test_scores_come_in_the_order_of_the_documents(caller):
    request = Rerank(ModelChoice("ranker"), "red fox", ["a dog", "the red fox", "a fox"])
    assert await caller.access().rerank(request) == [0, 1, 0.5]
