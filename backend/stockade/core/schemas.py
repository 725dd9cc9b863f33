"""Bases and field types for request and response bodies."""

import re
from typing import Annotated, Any, Generic, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
)

Item = TypeVar("Item")


def shaped(pattern: str, expected: str) -> AfterValidator:
    """A pattern that is explained in words when a value does not fit it."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(expected)
        return value

    return AfterValidator(check)


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    shaped(r"[^\x00-\x1f\x7f]*", "must be one line, without tabs or control characters"),
]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=20_000)]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]
LabelValue = Annotated[str, StringConstraints(max_length=1_000)]
Labels = Annotated[dict[Name, LabelValue], Field(max_length=64)]
NodeLabelKey = Annotated[
    Name,
    shaped(r"[A-Za-z0-9._/-]+", "a node label's key may hold only letters, digits and . _ / -"),
]
NodeLabels = Annotated[dict[NodeLabelKey, LabelValue], Field(max_length=64)]
Number = Annotated[int, Field(ge=0, lt=2**31)]


class Input(BaseModel):
    # A misspelt key in a selector would otherwise select everything.
    model_config = ConfigDict(extra="forbid", json_schema_serialization_defaults_required=True)

    @field_validator("*")
    @classmethod
    def _is_storable(cls, value: Any) -> Any:
        _refuse_nul(value)
        return value


def _refuse_nul(value: object) -> None:
    if isinstance(value, str):
        if (position := value.find("\0")) >= 0:
            line = value.count("\n", 0, position) + 1
            raise ValueError(f"holds a NUL character on line {line}; save the text as UTF-8")
        value.encode()  # half a surrogate pair raises a ValueError with its position
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _refuse_nul(item)


class Output(BaseModel):
    model_config = ConfigDict(
        from_attributes=True,
        validate_by_name=True,
        json_schema_serialization_defaults_required=True,
    )


class Page(Output, Generic[Item]):
    items: list[Item]
    total: int


class Problem(Output):
    """The body of every error. Some codes add keys."""

    code: str
    message: str


class FieldProblem(Output):
    field: str
    message: str


class InvalidRequest(Problem):
    fields: list[FieldProblem] = Field(default_factory=list)
