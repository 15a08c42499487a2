"""For programs that call addresses of their own choosing, and so run in a network namespace with only loopback."""

import fcntl
import socket
import struct
from pathlib import Path

_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1


def is_isolated():
    return len(Path("/proc/net/route").read_text().splitlines()) <= 1 and not any(
        name.startswith(("eth", "en", "wl")) for _, name in socket.if_nameindex()
    )


def raise_loopback():
    assert is_isolated()
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", _UP))
