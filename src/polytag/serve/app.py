"""The routes."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from polytag import __version__, pages
from polytag.inspect import explain as explaining
from polytag.serve.batcher import Answer, Batcher
from polytag.serve.current import Current
from polytag.serve.guard import Guard, RefusedError, body_of
from polytag.serve.metrics import Metrics

MAX_TEXTS = 1000
MAX_WAITING_EXPLANATIONS = 16
_MOST_SCORES = 100


class Texts(BaseModel):
    texts: Annotated[list[str], Field(max_length=MAX_TEXTS, fail_fast=True, examples=[["I was charged twice"]])]


class Text(BaseModel):
    text: Annotated[str, Field(max_length=explaining.MAX_CHARACTERS, examples=["I was charged twice"])]


class Prediction(BaseModel):
    labels: list[str]
    scores: Annotated[dict[str, float], Field(description=f"The probabilities of the {_MOST_SCORES} best labels.")]
    confidence: Annotated[float, Field(description="The probability that the whole set is right.")]


class Predictions(BaseModel):
    model: str
    predictions: list[Prediction]


Body = TypeVar("Body", Texts, Text)


def create_app(
    model: str | os.PathLike[str], api_key: str | None = None, jobs: int | None = None, local_only: bool | None = None
) -> FastAPI:
    """`local_only` refuses requests for any host but localhost. It is on unless there is a key."""
    current = Current(Path(model))

    def predicted(texts: list[str]) -> Answer:
        identity, predictor = current.loaded
        sets, scores, confidence = predictor.run(texts, scores=True, confidence=True, jobs=jobs)
        assert scores is not None and confidence is not None
        columns = sets.named(predictor.names), scores.named(predictor.labels, _MOST_SCORES), confidence.tolist()
        found = [{"labels": a, "scores": b, "confidence": c} for a, b, c in zip(*columns, strict=True)]
        metrics.predicted(identity, found)
        return identity, found

    @asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        watcher = asyncio.create_task(current.watch())
        yield
        watcher.cancel()

    batcher, explainer, explanations = Batcher(predicted), asyncio.Lock(), asyncio.Semaphore(MAX_WAITING_EXPLANATIONS)
    metrics = Metrics(current, lambda: batcher.texts)
    app = FastAPI(title="polytag", version=__version__, lifespan=watching, redoc_url=None)
    app.add_middleware(Guard, api_key, not api_key if local_only is None else local_only, metrics)

    @app.post("/predict", response_model=Predictions, **_documented(Texts, api_key))
    async def predict(request: Request) -> Response:
        """Labels for each text."""
        identity, predictions = await batcher.predict((await _parsed(request, Texts)).texts)
        return _json({"model": identity, "predictions": predictions})

    @app.post("/explain", **_documented(Text, api_key))
    async def explain(request: Request) -> Response:
        """Why a text gets its labels: what `polytag explain --json` prints, and the model's id."""
        text = (await _parsed(request, Text)).text
        if explanations.locked():
            raise RefusedError(503, "Too many explanations are waiting. Try again shortly.")
        async with explanations, explainer:
            identity, predictor = current.loaded
            return _json({"model": identity} | await asyncio.to_thread(explaining.explain, predictor, text, None, jobs))

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "model": current.loaded.id, "replacement_failed": current.replacement_failed}

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    page = pages.rendered("try.html", needs_key=bool(api_key))
    app.get("/", include_in_schema=False)(lambda: HTMLResponse(page, headers={"X-Frame-Options": "DENY"}))
    return app


async def _parsed(request: Request, kind: type[Body]) -> Body:
    """By hand, since FastAPI would read a body of any size, and quote it in its errors."""
    try:
        return kind.model_validate_json(await body_of(request))
    except ValidationError as error:
        first, shape = (
            error.errors(include_input=False)[0],
            '{"texts": ["..."]}' if kind is Texts else '{"text": "..."}',
        )
        place = ".".join(map(str, first["loc"]))[:40] or "The body"
        raise RefusedError(422, f"{place}: {first['msg']}. Send {shape}.") from None


def _documented(kind: type[BaseModel], api_key: str | None) -> dict[str, Any]:
    body = {"required": True, "content": {"application/json": {"schema": kind.model_json_schema()}}}
    key = [{"name": "X-API-Key", "in": "header", "required": True, "schema": {"type": "string"}}] if api_key else []
    refusals = {401: "No key, or a wrong one", 413: "The body is too large", 422: "Bad input", 503: "The queue is full"}
    return {
        "openapi_extra": {"requestBody": body, "parameters": key},
        "responses": {status: {"description": reason} for status, reason in refusals.items()},
    }


def _json(content: Any) -> Response:
    return Response(to_json(content), media_type="application/json")
