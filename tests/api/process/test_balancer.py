"""The balancer on a real socket. Its head start is made endless where it matters, so that no race decides a test."""

import asyncio
import socket

import pytest

from signserve.api.process import balancer


async def accepted_by(open_connections, stuck=()):
    """Returns which worker takes a new connection, of workers that have so many open."""
    accepted = asyncio.Queue()

    def protocol_of(number):
        class Protocol(asyncio.Protocol):
            def connection_made(self, transport):
                accepted.put_nowait(number)
                transport.close()

        return Protocol

    with socket.create_server(("127.0.0.1", 0)) as listener:
        tasks, copies = [], []
        for slot, count in zip(balancer.create_slots(len(open_connections)), open_connections, strict=True):
            slot.report(count)
            if slot.number not in stuck:
                copies.append(listener.dup())
                accepting = balancer.accept_balanced(copies[-1], slot, range(count), protocol_of(slot.number))
                tasks.append(asyncio.create_task(accepting))
        with socket.create_connection(listener.getsockname()):
            number = await accepted.get()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        for copy in copies:
            copy.close()
    return number


class LoopWithoutReaders(asyncio.SelectorEventLoop):
    """As Windows' event loop is."""

    add_reader = asyncio.AbstractEventLoop.add_reader
    remove_reader = asyncio.AbstractEventLoop.remove_reader


@pytest.mark.parametrize("loop", [asyncio.SelectorEventLoop, LoopWithoutReaders])
def test_the_worker_with_the_fewest_connections_takes_the_next(loop, monkeypatch):
    monkeypatch.setattr(balancer, "_HEAD_START_S", 3600)
    for expected, counts in enumerate([(0, 3, 5), (4, 3, 5), (9, 9, 8)]):
        assert asyncio.run(accepted_by(counts), loop_factory=loop) == expected


def test_a_stuck_worker_holds_no_client_up():
    assert asyncio.run(accepted_by((0, 7), stuck=[0])) == 1
