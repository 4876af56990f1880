"""A client for the WebSocket stream."""

import base64
import json
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.filming import jpeg


@contextmanager
def streaming(client, model="asl-alphabet", query="", await_ready=True, **options):
    """A socket to the server of an HTTP `client`. `socket.ready` is the first message."""
    address = f"ws://127.0.0.1:{client.base_url.port}/v1/models/{model}/stream?{query}"
    with connect(address, proxy=None, max_queue=None, **options) as socket:
        if await_ready:
            socket.ready = next_message(socket)
            assert socket.ready["type"] == "ready", socket.ready
        yield socket


def next_message(socket):
    return json.loads(socket.recv(60))


def assert_refused(socket, code, close_code):
    assert next_message(socket)["error"]["code"] == code
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(10)
    assert closed.value.rcvd.code == close_code


def send_frames(socket, frames, fps=10, start_s=0):
    """Waits for each answer, so that no frame is dropped."""
    replies = []
    for number, pixels in enumerate(frames):
        socket.send(json.dumps({"image": base64.b64encode(jpeg(pixels)).decode(), "time_s": start_s + number / fps}))
        replies.append(next_message(socket))
    return replies
