"""Starting, waiting for and ending the processes that a test owns."""

import os
import re
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

_handed_out = set()


def free_port():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def wait_for(condition, what, seconds=90):
    """The condition's first true value. The deadline only keeps a failure from hanging; it measures nothing."""
    deadline, failure = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except OSError as error:
            failure = error
        time.sleep(0.05)
    raise TimeoutError(f"gave up waiting for {what} ({failure})")


class Process:
    def __init__(self, command, log_path, **options):
        self.log_path = Path(log_path)
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                [str(part) for part in command], stdout=log, stderr=log, start_new_session=True, **options
            )

    @property
    def output(self):
        return self.log_path.read_text(errors="replace")

    def wait_until(self, condition, what):
        def while_alive():
            assert self.popen.poll() is None, f"ended before {what}:\n{self.output[-4000:]}"
            return condition()

        return wait_for(while_alive, what)

    def children(self):
        pid = self.popen.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def proportional_mib(self):
        """Its memory and its children's, in which a page that several share counts once."""
        rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (self.popen.pid, *self.children()))
        return sum(int(re.search(r"^Pss: +(\d+)", each, re.MULTILINE)[1]) for each in rollups) / 1024

    def terminate(self):
        self.popen.terminate()
        return self.popen.wait(60)

    def kill(self):
        """End it and its children, which are in the process group that it was started in."""
        if self.popen.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()
