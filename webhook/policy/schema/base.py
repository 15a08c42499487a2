"""The scalars and the base class that the other types are built from."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from webhook.kube.objects import Json, Object
from webhook.policy import values
from webhook.policy.placeholders import Template
from webhook.text import did_you_mean, listed, shown

SCALAR = {"type": ["string", "number", "boolean"]}
# The JSON Schema lets an author write 4 for "4".
_AnyScalar = Annotated[str, WithJsonSchema(SCALAR)]
AS_TEXT = WithJsonSchema({"type": "string"})


def scalar(parse: Callable[[str], Any]) -> PlainValidator:
    """Return a validator that takes one scalar, as text, and gives the text to a parser."""

    def validate(value: Json) -> Any:
        if not isinstance(value, str):
            raise ValueError("give one value here." if value is None else "give one value here, not a list or a map.")
        return parse(value)

    return PlainValidator(validate, json_schema_input_type=_AnyScalar)


def fillable(parse: Callable[[str], str]) -> PlainValidator:
    """Return a validator for text in which placeholders may stand."""
    return scalar(partial(Template.parse, check=parse))


def matching(pattern: str | re.Pattern[str], complaint: str) -> Callable[[str], str]:
    """Return a parser that takes the text that matches a pattern. Any other is quoted, in front of the complaint."""

    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{shown(text)} {complaint}")
        return text

    return parse


def _as_seconds(value: Json) -> Json:
    return values.seconds(value) if isinstance(value, str) else value


IN_SECONDS = BeforeValidator(_as_seconds)
AS_SECONDS = WithJsonSchema({"type": ["integer", "string"], "description": "Seconds, or a duration such as 72h"})

_name = matching(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,252}", "is not a name. Use ASCII letters, digits, '-', '_' and '.'.")
Name = Annotated[str, scalar(_name)]
Text = Annotated[str, scalar(str)]
LabelKey = Annotated[str, scalar(values.label_key), AS_TEXT]
LabelValue = Annotated[str, scalar(values.label_value)]
Cpus = Annotated[int, scalar(partial(values.amount, "cpu"))]
Size = Annotated[int, scalar(partial(values.amount, "memory"))]
Count = Annotated[int, scalar(partial(values.count, least=0))]
Number = Annotated[int, Field(ge=0, lt=2**31)]
Positive = Annotated[int, Field(gt=0, lt=2**31)]
Seconds = Annotated[Number, IN_SECONDS, AS_SECONDS]
GpuMemory = Annotated[values.GpuMemory, scalar(values.gpu_memory)]
FillableText = Annotated[str, fillable(str)]
FillableName = Annotated[str, fillable(values.object_name)]
FillableLabelValue = Annotated[str, fillable(values.label_value)]


class Strict(BaseModel):
    """A map with camelCase keys, which refuses an unknown key and takes an empty value for an absent one."""

    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, defer_build=True)
    # Keys that are right elsewhere, and why they are not here.
    NOT_HERE: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Json) -> Json:
        """Drop the empty keys. An unknown key gets the cause for a value, as pydantic's error names no model."""
        if not isinstance(data, dict):
            return {} if data is None else data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = {key: cls._why_not_here(key, value, known) for key, value in data.items() if key not in known}
        return {key: value for key, value in (data | unknown).items() if value is not None}

    @classmethod
    def _why_not_here(cls, key: str, value: Json, known: list[str]) -> str:
        if value is None and re.match(r"[0-9]|[A-Za-z]+[0-9]", key):
            advice = 'Write a request and a limit as [4, 8], and put several models in quotes: "L4,A10G".'
            return f"unknown key {shown(key)}: inside {{ }} a comma ends the value. {advice}"
        if reason := cls.NOT_HERE.get(key):
            return f"{key} cannot be set here: {reason}"
        return f"unknown key {shown(key)}.{did_you_mean(key, known)} The keys here are {listed(known)}."

    def to_json(self) -> Object:
        return {str(type(self).model_fields[name].alias): as_json(value) for name, value in self if value is not None}


class Metadata(Strict):
    """A document's name, labels and annotations."""

    name: Name
    labels: dict[str, Text] = {}
    annotations: dict[str, Text] = {}


def as_json(value: Json) -> Json:
    """Return a value with every model inside turned into plain JSON."""
    if isinstance(value, Strict):
        return value.to_json()
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    return [as_json(item) for item in value] if isinstance(value, list) else value
