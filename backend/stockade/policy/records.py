"""Results that can be written as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

JSON_CLASS = {"json": "class"}  # field metadata: `class` cannot name an attribute


@dataclass(frozen=True, slots=True)
class Record:
    def to_json(self) -> dict[str, Any]:
        return {
            field.metadata.get("json", field.name): _plain(getattr(self, field.name))
            for field in fields(self)
        }


def _plain(value: object) -> object:
    if isinstance(value, Record):
        return value.to_json()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value
