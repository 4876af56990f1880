"""The WebSocket route."""

import asyncio
from contextlib import suppress
from itertools import count
from typing import Literal

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, ValidationError

from signserve.api.access import check_origin
from signserve.api.bodies import streamed_frame
from signserve.api.inbox import Command, Inbox, ReceivedFrame
from signserve.api.logs import current_visit
from signserve.api.problems import Problem, contained_problem
from signserve.api.service import Service
from signserve.errors import IdleStreamError, SignserveError
from signserve.recognition.model import Model
from signserve.recognition.result import ModelId, Options, is_none
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.stream import Stream, StreamResult
from signserve.store.manifest import Kind

router = APIRouter()

_SUBPROTOCOL = "signserve.v1"
_TRY_AGAIN_LATER = 1013
# Longer texts are frames, which are too slow to parse on the event loop.
_LONGEST_COMMAND = 256


class Ready(BaseModel):
    type: Literal["ready"] = "ready"
    model: ModelId
    kind: Kind
    labels: list[str]


class StreamError(BaseModel):
    type: Literal["error"] = "error"
    frame: int | None = Field(None, exclude_if=is_none)
    error: Problem


class _CommandMessage(BaseModel):
    type: Command


@router.websocket("/v1/models/{model}/stream")
async def stream(socket: WebSocket, model: str) -> None:
    service: Service = socket.app.state.service
    # Even to refuse: a script cannot see the status of a handshake that failed.
    await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
    with suppress(WebSocketDisconnect):
        try:
            check_origin(socket, service.settings.cors_origins)
            service.keys.check(socket)
            with service.stream_place():
                loaded = await service.model(model)
                current_visit.get().note(loaded.identity, None)
                session = Stream(service.pipeline, loaded, Options.parse(dict(socket.query_params)))
                await _Connection(socket, service, loaded, session).run()
        except SignserveError as error:
            current_visit.get().note(None, error.code)
            service.metrics.count_error(None, error.code, "stream")
            with suppress(TimeoutError):
                async with asyncio.timeout(5):
                    await socket.send_text(StreamError(error=Problem.of(error)).model_dump_json())
                    await socket.close(_TRY_AGAIN_LATER if error.status == 503 else 4000 + error.status, error.code)
        finally:
            service.holdings.release(socket)


class _Connection:
    def __init__(self, socket: WebSocket, service: Service, model: Model, session: Stream) -> None:
        self._socket = socket
        self._service = service
        self._model = model
        self._session = session
        self._inbox = Inbox(service.metrics.frames_dropped.inc)
        self._patience_s = service.settings.stream_idle_timeout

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
                    f"The client sent or read nothing for {self._patience_s:g} seconds (--stream-idle-timeout)."
                ) from None
            raise error from None

    async def _receive(self) -> None:
        numbers = count()
        while True:
            async with asyncio.timeout(self._patience_s):
                message = await self._socket.receive()
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            content = message.get("text") or message.get("bytes") or b""
            # One frame is being read while the next waits.
            self._service.holdings.hold(self._socket, 2 * len(content))
            await self._inbox.put(_command(content) or ReceivedFrame(next(numbers), content))

    async def _answer(self) -> None:
        while True:
            message = await self._inbox.get()
            if isinstance(message, ReceivedFrame):
                await self._send(await self._read(message))
            elif message == "flush":
                await self._send(await self._service.frames.run(lambda: self._session.flush(Stopwatch())))
            else:
                await self._service.frames.run(self._session.reset)

    async def _read(self, frame: ReceivedFrame) -> StreamResult | StreamError:
        def work() -> StreamResult:
            frame.watch.lap("queue")
            still, time_s = streamed_frame(frame.content)
            return self._session.read(still, frame.number, time_s, frame.arrived_s, frame.watch)

        try:
            result = await self._service.frames.run(work)
        except Exception as error:
            problem = contained_problem(error, "A streamed frame")
            self._service.metrics.count_error(self._model.identity, problem.code, "stream")
            return StreamError(frame=frame.number, error=problem)
        self._service.metrics.count_result(result, "stream")
        return result

    async def _send(self, message: BaseModel) -> None:
        async with asyncio.timeout(self._patience_s):
            await self._socket.send_text(message.model_dump_json())


def _command(content: bytes | str) -> Command | None:
    if isinstance(content, str) and len(content) <= _LONGEST_COMMAND:
        with suppress(ValidationError):
            return _CommandMessage.model_validate_json(content).type
    return None
