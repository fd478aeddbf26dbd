"""Turns text into vectors of length one, with exactly the model that a base was made with."""

import asyncio
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Literal

import numpy as np

from flowpen.errors import RunError
from flowpen.llm import Embed, ModelChoice
from flowpen_core.knowledge.base import Embedding
from flowpen_core.knowledge.ranking import Floats
from flowpen_core.settings import Settings
from flowpen_core.turns import Turns
from flowpen_worker.models.access import ModelAccess

if TYPE_CHECKING:
    from flowpen_worker.knowledge.local_model import LocalModel

logger = logging.getLogger("flowpen.knowledge")

Purpose = Literal["document", "query"]

# All tenants' documents share one core, text by text, and queries do not wait behind them.
_THREADS = {"document": ThreadPoolExecutor(1, "embed"), "query": ThreadPoolExecutor(2, "embed")}
_MAX_DIMENSIONS = 16_000  # As in pgvector.
_QUERIES = Turns()
_LOADING = Lock()


async def embed(
    settings: Settings, models: ModelAccess, using: Embedding, texts: list[str], purpose: Purpose
) -> Floats:
    if using.kind == "provider":
        vectors = await _from_provider(models, using, texts, purpose)
    elif purpose == "query":
        async with _QUERIES.of(models.tenant.id):
            vectors = await _locally(settings, using.model, texts, purpose)
    else:
        vectors = await _locally(settings, using.model, texts, purpose)
    with np.errstate(all="ignore"):
        floats = np.array(vectors, np.float32)
        lengths = np.linalg.norm(floats, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and 0 < floats.shape[1] <= _MAX_DIMENSIONS):
        message = f"the model must give 1 to {_MAX_DIMENSIONS:,} finite numbers for each text"
        raise RunError(message, code="model_error")
    np.divide(floats, lengths, out=floats, where=lengths > 0)
    return floats


async def _from_provider(
    models: ModelAccess, using: Embedding, texts: list[str], purpose: Purpose
) -> list[list[float]]:
    if lack := models.tenant.lack_for(using):
        raise RunError(lack, code="missing_model")
    # A binding or a fallback would bring vectors that cannot be compared with those stored.
    own = tuple(each for each in models.tenant.providers if each.name == using.provider)
    exactly = replace(models, tenant=replace(models.tenant, providers=own, bindings={}))
    return await exactly.embed(Embed(ModelChoice(using.model, using.provider), texts, purpose))


async def _locally(
    settings: Settings, name: str, texts: list[str], purpose: Purpose
) -> list[list[float]]:
    def work(text: str) -> list[float]:
        with _LOADING:
            model = _loaded(settings.local_models[name])
        return model.embed(text, purpose)

    if name not in settings.local_models:
        raise RunError(f"the server no longer has the model '{name}'", code="missing_model")
    loop = asyncio.get_running_loop()
    return [await loop.run_in_executor(_THREADS[purpose], work, text) for text in texts]


@cache
def _loaded(source: str) -> "LocalModel":
    # The libraries read these as they load, and would otherwise report to their makers.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    try:
        from flowpen_worker.knowledge.local_model import LocalModel

        return LocalModel(source)
    except ImportError:
        message = "local models need an extra: the operator can install 'flowpen[embeddings]'"
    except Exception as error:  # It can name the operator's folders, so only the log gets it.
        logger.warning("The embedding model %s cannot be loaded: %s", source, error)
        message = "the server's embedding model cannot be loaded; its log says why"
    raise RunError(message, code="missing_model")
