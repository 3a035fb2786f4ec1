"""One replica of ingot-serve. A picture is decoded before it joins a batch, so it spoils none."""

import asyncio
from typing import Any

from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse

from ingot.cluster.setup import Blueprint
from ingot.errors import InvalidFileError
from ingot.pictures import decode_picture
from ingot.tasks import describe
from ingot.types import NumpyArray


def _refusal(status: int, cause: str) -> JSONResponse:
    return JSONResponse({"error": cause}, status)


class Replica:
    def __init__(
        self, blueprint: Blueprint, batch: int, wait_ms: float, most_bytes: int, most_pixels: int
    ) -> None:
        self._pipeline, self._route = blueprint.open(), "/" + blueprint.task.name
        self._most_bytes, self._most_pixels = most_bytes, most_pixels
        self._infer.set_max_batch_size(batch)
        self._infer.set_batch_wait_timeout_s(wait_ms / 1000)

    @serve.batch
    async def _infer(self, frames: list[NumpyArray]) -> list[dict[str, Any]]:
        results = await asyncio.to_thread(describe, self._pipeline, frames)
        return [{**result, "batch": len(frames)} for result in results]

    async def _read_body(self, request: Request) -> bytes | None:
        """None once it is over the limit."""
        declared = request.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > self._most_bytes:
            return None
        body = bytearray()
        async for piece in request.stream():
            body += piece
            if len(body) > self._most_bytes:
                return None
        return bytes(body)

    async def __call__(self, request: Request) -> JSONResponse:
        if request.url.path != self._route:
            return _refusal(404, f"the routes are POST {self._route} and GET /health")
        if request.method != "POST":
            return _refusal(405, f"POST a picture's bytes to {self._route}")
        body = await self._read_body(request)
        if body is None:
            return _refusal(413, f"the request is over the limit of {self._most_bytes} bytes")
        try:
            frame = await asyncio.to_thread(decode_picture, body, self._most_pixels)
        except InvalidFileError as error:
            return _refusal(400, f"cannot read the picture: {error}")
        return JSONResponse(await self._infer(frame))


class Health:
    """A deployment of its own, so that it still answers when the replicas' queue is full."""

    def __init__(self, application: str) -> None:
        self._application = application

    async def __call__(self, _request: Request) -> JSONResponse:
        found = (await asyncio.to_thread(serve.status)).applications.get(self._application)
        replicas = (
            sum(part.replica_states.get("RUNNING", 0) for part in found.deployments.values())
            if found
            else 0
        )
        return JSONResponse({"replicas": replicas}, 200 if replicas else 503)
