"""The WebSocket route, which reads live video."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Literal

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, ValidationError

from signserve.api.http.access import check_origin
from signserve.api.http.json_text import parse_json
from signserve.api.http.problems import Problem, report_problem
from signserve.api.limits.budget import Claim
from signserve.api.limits.clients import client_of
from signserve.api.limits.interrupts import interruptible
from signserve.api.limits.size_classes import run_still
from signserve.api.limits.stream_queue import Command, ReceivedFrame, StreamQueue
from signserve.api.observability.logs import current_request
from signserve.api.service import Service, service_of
from signserve.errors import IdleStreamError, InvalidRequestError, SignserveError, without_traceback
from signserve.recognition.bodies import FrameTime, source_of_json, validate
from signserve.recognition.model import Model
from signserve.recognition.result import ModelId, Options, StreamResult, is_none
from signserve.recognition.sources import Source
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.video.session import StreamSession
from signserve.store.manifest import Kind

router = APIRouter()

_SUBPROTOCOL = "signserve.v1"
# Close codes. Any other refusal closes with the second plus its HTTP status.
_TRY_AGAIN_LATER, _APPLICATION_CODES = 1013, 4000
_CLOSE_TIMEOUT_S = 5
_CHECK_KEY_EVERY_S = 0.5
# Longer texts are frames, which are too slow to parse on the event loop.
_LONGEST_COMMAND = 256


class Ready(BaseModel):
    """The first message of a stream, which names the version that will answer it."""

    type: Literal["ready"] = "ready"
    model: ModelId
    kind: Kind
    labels: list[str]


class StreamError(BaseModel):
    """A frame that could not be read, or the reason why the stream is about to close."""

    type: Literal["error"] = "error"
    frame: int | None = Field(None, exclude_if=is_none)
    error: Problem


class _CommandMessage(BaseModel):
    type: Command


@router.websocket("/v1/models/{model}/stream")
async def stream(socket: WebSocket, model: str) -> None:
    """Read a live video until the client leaves or is refused."""
    service = service_of(socket)
    # Even to refuse: a script cannot see the status of a handshake that failed.
    await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
    with suppress(WebSocketDisconnect):
        try:
            await _serve(socket, service, model)
        except SignserveError as error:
            without_traceback(error)
            current_request.get().note(None, error.code)
            service.metrics.count_error(None, error.code, "stream")
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                    await socket.send_text(StreamError(error=Problem.of(error)).model_dump_json())
                    code = _TRY_AGAIN_LATER if error.status == 503 else _APPLICATION_CODES + error.status
                    await socket.close(code, error.code)


async def _serve(socket: WebSocket, service: Service, reference: str) -> None:
    check_origin(socket, service.settings.cors_origins)
    service.keys.check(socket)
    service.check_not_draining()
    client = client_of(socket.scope)
    async with interruptible() as interrupt:
        with (
            service.stream_budget.claim(client, interrupt) as slot,
            service.upload_budget.claim(client, interrupt) as held,
        ):
            slot.resize(1)
            model = await service.model(reference)
            current_request.get().note(model.identity, None)
            session = service.pipeline.open_stream(model, Options.parse(dict(socket.query_params)))
            await _Connection(socket, service, model, session, held).run()


class _Connection:
    def __init__(self, socket: WebSocket, service: Service, model: Model, session: StreamSession, held: Claim) -> None:
        self._socket = socket
        self._service = service
        self._model = model
        self._session = session
        self._client = held.client
        self._queue = StreamQueue(held, service.metrics.frames_dropped.inc)
        self._idle_timeout_s = service.settings.stream_idle_timeout

    async def run(self) -> None:
        model = self._model
        await self._send(Ready(model=model.identity, kind=model.manifest.kind, labels=model.signs))
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._receive())
                tasks.create_task(self._answer())
                tasks.create_task(self._watch_key())
        except ExceptionGroup as group:
            if isinstance(error := group.exceptions[0], TimeoutError):
                raise IdleStreamError(
                    f"The client sent or read nothing for {self._idle_timeout_s:g} seconds (--stream-idle-timeout)."
                ) from None
            raise error from None
        finally:
            # The error that ends a stream is in a reference cycle with this object.
            self._queue.clear()

    async def _watch_key(self) -> None:
        while self._service.keys.required:
            await asyncio.sleep(_CHECK_KEY_EVERY_S)
            self._service.keys.check(self._socket)

    # These two keep no message in a variable, where an idle stream would go on holding its last frame.
    async def _receive(self) -> None:
        numbers = count()
        while True:
            await self._queue.put(await self._next_message(numbers))

    async def _answer(self) -> None:
        while True:
            if reply := await self._handle(await self._queue.get()):
                await self._send(reply)

    async def _next_message(self, numbers: Iterator[int]) -> ReceivedFrame | Command:
        async with asyncio.timeout(self._idle_timeout_s):
            message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        content = message.get("text") or message.get("bytes") or b""
        return _command(content) or ReceivedFrame(next(numbers), content)

    async def _handle(self, message: ReceivedFrame | Command) -> StreamResult | StreamError | None:
        if isinstance(message, ReceivedFrame):
            reply = await self._read(message)
            self._queue.done(message)
            return reply
        command: Callable[[], StreamResult | None] = self._session.flush if message == "flush" else self._session.reset
        return await self._service.executors["image"].run(self._client, command, Stopwatch(), refuse_if_full=False)

    async def _read(self, frame: ReceivedFrame) -> StreamResult | StreamError:
        time_s = None

        def parse() -> Source:
            nonlocal time_s
            still, time_s = _parse_frame(frame.content)
            return still

        try:
            result = await run_still(
                self._service.executors,
                self._client,
                parse,
                lambda still: self._session.read(still, frame.number, time_s, frame.arrived_s, frame.stopwatch),
                frame.stopwatch,
                max_pixels=self._service.settings.max_pixels,
                refuse_if_full=False,
            )
        except Exception as error:
            problem = report_problem(error, "A streamed frame")
            self._service.metrics.count_error(self._model.identity, problem.code, "stream")
            return StreamError(frame=frame.number, error=problem)
        self._service.metrics.count_result(result, "stream")
        return result

    async def _send(self, message: BaseModel) -> None:
        async with asyncio.timeout(self._idle_timeout_s):
            await self._socket.send_text(message.model_dump_json())


def _parse_frame(message: bytes | str) -> tuple[Source, float | None]:
    if isinstance(message, bytes):
        return message, None
    document = parse_json(message)
    if not isinstance(document, dict) or not document.keys() & {"image", "hands"}:
        raise InvalidRequestError(
            'Send a binary image, {"image": base64}, a `hands` body, {"type": "reset"} or {"type": "flush"}.'
        )
    return source_of_json(document), validate(FrameTime, document).time_s


def _command(content: bytes | str) -> Command | None:
    if isinstance(content, str) and len(content) <= _LONGEST_COMMAND:
        with suppress(ValidationError):
            return _CommandMessage.model_validate_json(content).type
    return None
