"""The server's log: one JSON object a line, on stderr."""

import logging
import os
from contextlib import suppress
from datetime import UTC, datetime

import orjson

_STDERR = 2


def log(level: str, message: str, **fields: object) -> None:
    line = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    # One write a line keeps the workers' lines apart, and a closed pipe must not fail a request.
    with suppress(OSError):
        os.write(_STDERR, orjson.dumps(line, default=str, option=orjson.OPT_APPEND_NEWLINE))


class Handler(logging.Handler):
    """Brings the libraries' messages into the same form."""

    def emit(self, record: logging.LogRecord) -> None:
        log(record.levelname.lower(), self.format(record))
