"""For programs that call addresses of their own choosing, and so run in a network namespace with only loopback."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1


def is_isolated():
    return len(Path("/proc/net/route").read_text().splitlines()) <= 1 and not any(
        name.startswith(("eth", "en", "wl")) for _, name in socket.if_nameindex()
    )


def raise_loopback():
    assert is_isolated()
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", _UP))


def run_with_ray(module, argument):
    """Run a module of this package that starts Ray, which probes outside addresses, and return what it reports."""
    isolation = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with TemporaryDirectory() as folder:  # pytest's paths are too long for Ray's sockets.
        environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "HOME": folder,
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "disabled",
        }
        command = [*isolation, sys.executable, "-m", f"tests.support.{module}", json.dumps(argument)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout.splitlines()[-1])
