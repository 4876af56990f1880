import select
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

from tests.support.processes import eventually, serving
from tests.support.sockets import begin_post, finish
from tests.support.streaming import next_message, streaming


def is_closed_despite(connection, data):
    with suppress(ConnectionError):
        connection.sendall(data)
        return bool(select.select([connection], [], [], 0)[0]) and not connection.recv(65536)
    return True


def test_only_a_request_that_is_being_served_outlasts_the_keep_alive(server, photo):
    with serving("--models", "asl-digits", "--keep-alive", 1) as client, ExitStack() as stack:

        def connect():
            return stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))

        uploading, stream = (
            begin_post(client, photo("V"), sent=100),
            stack.enter_context(streaming(client, "asl-digits")),
        )
        silent, first, second = connect(), connect(), connect()
        second.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with HTTPResponse(second) as response:
            response.begin()
            response.read()
        for each in (first, second):
            each.sendall(b"GET /healthz HTTP/1.1\r\nX-Endless: ")
        refused = stack.enter_context(begin_post(client, bytes(100_000), "/no/such/route", sent=1))

        trickles = {silent: b"", first: b"a", second: b"a", refused: b"a"}
        eventually(lambda: sum(is_closed_despite(*each) for each in trickles.items()) == len(trickles), 20)

        uploading.sendall(photo("V")[100:])
        assert finish(uploading).document["label"] == "2"
        stream.send(photo("V"))
        assert next_message(stream)["type"] == "result"
