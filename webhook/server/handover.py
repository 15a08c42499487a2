"""What a replica's processes share in their folder: metrics, files that are replaced whole, and the watcher's socket.

Neither a full disk nor a removed folder stops the server.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson

from webhook.kube.objects import Json

# Well inside the webhook's timeout, so that the refusal is ours and says why.
_ANSWER_SECONDS = 3
_METRIC_KINDS = ("counter", "histogram", "gauge_liveall", "gauge_livemax")
MASTER_SLOT = 0


class NoAnswerError(Exception):
    """The watcher, or the API server behind the watcher, did not answer a question."""


class RunFolder:
    """Metrics are kept by slot. A new worker takes over a dead one's, so it needs no new file and leaves none behind.

    On Linux those files link to memory that every process inherits, as a mapped file on a full disk kills its writer.
    """

    def __init__(self, path: Path, workers: int) -> None:
        self.path = path
        self.slot = MASTER_SLOT
        names = [f"{kind}_{slot}.db" for kind in _METRIC_KINDS for slot in range(workers + 1)]
        has_memory_files = hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir()
        self._links = {path / name: f"/proc/self/fd/{os.memfd_create(name)}" for name in names if has_memory_files}
        self.mend()
        # prometheus_client looks at this when it is first imported.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(path)
        from prometheus_client import mmap_dict, values

        values.ValueClass = values.MultiProcessValue(lambda: self.slot)  # type: ignore[no-untyped-call]
        for link in self._links:
            mmap_dict.MmapedDict(str(link)).close()  # type: ignore[no-untyped-call]

    def mend(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.lstat().st_uid != os.geteuid():
            raise OSError(f"{self.path} was removed, and another user has made it anew. Restart the server.")
        for link, memory in self._links.items():
            if not link.is_symlink():
                link.symlink_to(memory)


class Shared:
    """A JSON value that one process writes and others follow."""

    def __init__(self, path: Path, empty: Json) -> None:
        self.path = path
        # The value that this process last read, and the one that it last wrote.
        self.value = empty
        self.written: Json = None
        self._version: tuple[int, int] | None = None

    def write(self, value: Json) -> None:
        """Replace the file in one step, so that no reader sees half a value. A value is written again only if lost."""
        is_same = value is self.written or value == self.written
        if not (is_same and self.path.exists()):
            draft = self.path.with_suffix(".new")
            try:
                draft.write_bytes(orjson.dumps(value))
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)
        self.written = value

    def refresh(self) -> bool:
        """Read a new value, and return whether there was one. While the file is unreadable, the last value stands."""
        try:
            with self.path.open("rb") as stream:
                status = os.fstat(stream.fileno())
                if (version := (status.st_ino, status.st_mtime_ns)) == self._version:
                    return False
                self.value, self._version = orjson.loads(stream.read()), version
        except OSError:
            return False
        return True


class ClusterFiles:
    """The files that pass between the watcher and the server."""

    def __init__(self, folder: Path) -> None:
        # The watcher writes the policy objects, and the labels by namespace.
        self.objects = Shared(folder / "objects.json", [])
        self.labels = Shared(folder / "labels.json", {})
        # Its modification time is when the API server last confirmed all of that. It comes last.
        self.last_sync = folder / "heard"
        # The master writes the condition that each object is to have, by uid.
        self.conditions = Shared(folder / "conditions.json", {})
        # Under the chart, the master writes the `Reach` of the policies. The keeper writes what
        # `cluster/surroundings.py` finds, and the secrets with which the API server calls.
        self.governed = Shared(folder / "governed.json", None)
        self.surroundings = Shared(folder / "surroundings.json", {})
        self.secrets = Shared(folder / "secrets.json", [])
        # The text of the stored fleet, where the keeper keeps one.
        self.fleet = Shared(folder / "fleet.json", None)
        # The watcher takes questions here. Only the server's user may enter the folder.
        self.socket = folder / "watcher.sock"

    @contextmanager
    def socket_address(self) -> Iterator[str]:
        """Lend a name for the socket that fits in an address, which has about 100 bytes, however long TMPDIR is."""
        folder = os.open(self.socket.parent, os.O_RDONLY)
        try:
            short = Path(f"/proc/self/fd/{folder}")
            yield str(short / self.socket.name if short.is_dir() else self.socket)
        finally:
            os.close(folder)

    def ask(self, **question: Json) -> Json:
        try:
            with socket.socket(socket.AF_UNIX) as connection, self.socket_address() as address:
                connection.settimeout(_ANSWER_SECONDS)
                connection.connect(address)
                connection.sendall(orjson.dumps(question) + b"\n")
                with connection.makefile("rb") as stream:
                    answer = orjson.loads(stream.read())
        except (OSError, orjson.JSONDecodeError) as error:
            raise NoAnswerError(f"the watcher did not answer: {error}") from None
        if "error" in answer:
            raise NoAnswerError(answer["error"])
        return answer["value"]
