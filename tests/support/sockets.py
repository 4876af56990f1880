"""HTTP by hand, for what a well-behaved client cannot do: stall, leave, or send without waiting."""

import json
import socket
from http.client import HTTPResponse


def begin_post(client, body, path="/v1/predict", sent=None, **headers):
    """Sends the first `sent` bytes of the body, or all of it, and returns the socket."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)
    fields = "".join(f"{name}: {value}\r\n" for name, value in {"Content-Length": len(body), **headers}.items())
    connection.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{fields}\r\n".encode() + body[:sent])
    return connection


def finish(connection):
    """The response, with its JSON as `document`."""
    with connection, HTTPResponse(connection) as response:
        response.begin()
        response.document = json.loads(response.read())
    return response
