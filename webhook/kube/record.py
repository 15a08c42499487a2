"""The released name of `webhook.record`."""

from webhook.kube.draft import Change
from webhook.record import PREFIX, RECORD, VERSION, Record, decode, encode

__all__ = ["PREFIX", "RECORD", "VERSION", "Change", "Record", "decode", "encode"]
