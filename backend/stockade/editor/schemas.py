import uuid
from typing import Annotated

from pydantic import Field, StringConstraints

from stockade.core.schemas import Input, Name, Output, shaped
from stockade.profiles.models import Layer
from stockade.profiles.results import Check, Diagnostic, SeverityCounts
from stockade.profiles.schemas import PolicyText, ProfileName, RevisionRef


class Draft(Input):
    text: PolicyText
    name: ProfileName = Field(default="draft", description="The `file` of spans in this text.")
    layer: Layer = Layer.container
    library_version_id: uuid.UUID | None = Field(default=None, description="Default: the starter.")
    profile_id: uuid.UUID | None = Field(default=None, description="Decides the default hosts.")
    host_revision_ids: list[uuid.UUID] | None = Field(
        default=None, max_length=20, description="Default: the hosts in force around the profile."
    )


class PathQuestion(Draft):
    paths: list[
        Annotated[
            str, StringConstraints(max_length=4_096), shaped("(?s)/.*", "must start with a slash")
        ]
    ] = Field(min_length=1, max_length=100)
    profile: Name | None = Field(default=None, description="A hat or child, as `parent//child`.")


class DraftCheck(Output):
    diagnostics: list[Diagnostic] = Field(description="Of the text itself.")
    check: Check = Field(description="Conflicts with the hosts, and the text's expectations.")
    hosts: list[RevisionRef]


class MatrixRow(Output):
    revision: RevisionRef
    bound_under: list[uuid.UUID] = Field(description="Host profiles around it where it is bound.")


class Matrix(Output):
    """The head revision of each profile."""

    hosts: list[RevisionRef]
    items: list[MatrixRow]
    total: int


class MatrixCell(Output):
    host_revision_id: uuid.UUID
    complete: bool
    not_analysed: list[str] = Field(description="Classes of its rules that were not judged.")
    counts: SeverityCounts
