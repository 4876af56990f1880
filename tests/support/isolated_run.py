"""Uses signserve inside an empty network namespace, and prints what the kernel saw go nowhere."""

import fcntl
import json
import socket
import struct
from pathlib import Path

import signserve
from tests.support.processes import ROOT, serving

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def undeliverable():
    """Counts attempts from native code too: to other hosts, and to a name server on this one."""
    lines = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counters = {
        names[0][:-1] + name: int(value)
        for names, values in zip(lines[::2], lines[1::2], strict=True)
        for name, value in zip(names[1:], values[1:], strict=True)
    }
    if (ipv6 := Path("/proc/net/snmp6")).exists():
        counters |= {name: int(value) for name, value in map(str.split, ipv6.read_text().splitlines())}
    return sum(counters.get(name, 0) for name in ("IpOutNoRoutes", "Ip6OutNoRoutes", "UdpNoPorts", "Udp6NoPorts"))


def raise_loopback():
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


if __name__ == "__main__":
    raise_loopback()
    photo = (ROOT / "examples/L.jpg").read_bytes()
    with serving("--device", "cpu") as client:
        labels = [client.post("/v1/predict", content=photo).json()["label"]]
    labels.append(signserve.Recognizer(device="cpu").predict(photo).label)
    print(json.dumps({"labels": labels, "undeliverable": undeliverable()}))
