"""The WebSocket route, which reads live video."""

import asyncio
from contextlib import suppress
from itertools import count
from typing import Literal

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, ValidationError

from signserve.api.http.access import check_origin
from signserve.api.http.bodies import parse_json
from signserve.api.http.problems import Problem, report_problem
from signserve.api.limits.stream_queue import Command, ReceivedFrame, StreamQueue
from signserve.api.observability.logs import current_request
from signserve.api.service import Service, service_of
from signserve.errors import IdleStreamError, InvalidRequestError, SignserveError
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
            check_origin(socket, service.settings.cors_origins)
            service.keys.check(socket)
            with service.stream_slot():
                loaded = await service.model(model)
                current_request.get().note(loaded.identity, None)
                session = service.pipeline.open_stream(loaded, Options.parse(dict(socket.query_params)))
                await _Connection(socket, service, loaded, session).run()
        except SignserveError as error:
            current_request.get().note(None, error.code)
            service.metrics.count_error(None, error.code, "stream")
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                    await socket.send_text(StreamError(error=Problem.of(error)).model_dump_json())
                    code = _TRY_AGAIN_LATER if error.status == 503 else _APPLICATION_CODES + error.status
                    await socket.close(code, error.code)
        finally:
            service.upload_budget.release(socket)


class _Connection:
    def __init__(self, socket: WebSocket, service: Service, model: Model, session: StreamSession) -> None:
        self._socket = socket
        self._service = service
        self._model = model
        self._session = session
        self._executor = service.executors["image"]
        self._queue = StreamQueue(service.metrics.frames_dropped.inc)
        self._idle_timeout_s = service.settings.stream_idle_timeout

    async def run(self) -> None:
        model = self._model
        await self._send(Ready(model=model.identity, kind=model.manifest.kind, labels=model.signs))
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._receive())
                tasks.create_task(self._answer())
        except ExceptionGroup as group:
            if isinstance(error := group.exceptions[0], TimeoutError):
                raise IdleStreamError(
                    f"The client sent or read nothing for {self._idle_timeout_s:g} seconds (--stream-idle-timeout)."
                ) from None
            raise error from None

    async def _receive(self) -> None:
        numbers = count()
        while True:
            async with asyncio.timeout(self._idle_timeout_s):
                message = await self._socket.receive()
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            content = message.get("text") or message.get("bytes") or b""
            # One frame is being read while the next waits.
            self._service.upload_budget.hold(self._socket, 2 * len(content))
            await self._queue.put(_command(content) or ReceivedFrame(next(numbers), content))

    async def _answer(self) -> None:
        while True:
            message = await self._queue.get()
            if isinstance(message, ReceivedFrame):
                await self._send(await self._read(message))
            elif message == "flush":
                await self._send(await self._executor.run(self._session.flush, Stopwatch(), refuse_if_full=False))
            else:
                await self._executor.run(self._session.reset, Stopwatch(), refuse_if_full=False)

    async def _read(self, frame: ReceivedFrame) -> StreamResult | StreamError:
        def work() -> StreamResult:
            still, time_s = _parse_frame(frame.content)
            return self._session.read(still, frame.number, time_s, frame.arrived_s, frame.stopwatch)

        try:
            result = await self._executor.run(work, frame.stopwatch, refuse_if_full=False)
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
