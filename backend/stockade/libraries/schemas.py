import uuid
from datetime import datetime

from pydantic import Field

from stockade.core.schemas import Input, Name, Output
from stockade.libraries.models import Origin


class LibraryRef(Output):
    id: uuid.UUID
    name: str
    is_starter: bool


class LibraryVersionRef(Output):
    id: uuid.UUID
    library: LibraryRef
    number: int


class LibraryVersionOut(LibraryVersionRef):
    created_at: datetime
    origin: Origin
    origin_detail: str
    author: str
    file_count: int


class LibraryOut(LibraryRef):
    versions: list[LibraryVersionOut] = Field(description="Newest first.")


class LibraryVersionDetail(LibraryVersionOut):
    paths: list[str]


class LibraryFile(Output):
    path: str
    text: str


class LibraryName(Input):
    name: Name = Field(description="An existing name adds a version to that library.")


class SkippedFile(Output):
    path: str
    reason: str


class LibraryImport(Output):
    version: LibraryVersionOut
    created: bool = Field(description="False when the newest version already holds these files.")
    skipped: list[SkippedFile]
