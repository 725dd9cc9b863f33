import uuid
from typing import Annotated

from fastapi import APIRouter, Form, UploadFile

from stockade.accounts.web import PlatformAdmin, PlatformAuthor, Viewer
from stockade.core.errors import Invalid, NotFound
from stockade.core.schemas import Name, Page
from stockade.core.web import AppContext, Read, Write
from stockade.libraries import bundle, service
from stockade.libraries.models import Origin
from stockade.libraries.schemas import (
    LibraryFile,
    LibraryImport,
    LibraryName,
    LibraryOut,
    LibraryVersionDetail,
    LibraryVersionOut,
)

router = APIRouter(tags=["libraries"])


@router.get("/libraries")
def list_libraries(tx: Read, _: Viewer) -> Page[LibraryOut]:
    found = service.listing(tx)
    return Page(items=found, total=len(found))


@router.post("/libraries/upload")
def upload_library(
    tx: Write, caller: PlatformAuthor, name: Annotated[Name, Form()], files: list[UploadFile]
) -> LibraryImport:
    """Each file's name is its relative path. Tarballs are unpacked."""
    read = bundle.from_uploads((each.filename or "", each.file.read()) for each in files)
    return service.import_bundle(tx, caller.actor, name, read, Origin.upload)


@router.post("/libraries/from-server")
def import_server_library(
    tx: Write, context: AppContext, caller: PlatformAdmin, form: LibraryName
) -> LibraryImport:
    """Reads the server's own `/etc/apparmor.d`."""
    folder = context.settings.server_library
    if not folder.is_dir():
        raise Invalid(f"the server has no `{folder}`; upload one, or import it from a node")
    read = bundle.from_folder(folder)
    return service.import_bundle(tx, caller.actor, form.name, read, Origin.server, str(folder))


@router.get("/library-versions/{version_id}")
def get_library_version(tx: Read, _: Viewer, version_id: uuid.UUID) -> LibraryVersionDetail:
    summary = LibraryVersionOut.model_validate(service.version(tx, version_id))
    return LibraryVersionDetail(**dict(summary), paths=sorted(service.files(tx, version_id)))


@router.get("/library-versions/{version_id}/file")
def get_library_file(tx: Read, _: Viewer, version_id: uuid.UUID, path: str) -> LibraryFile:
    files = service.files(tx, service.version(tx, version_id).id)
    if path not in files:
        raise NotFound("file in this library")
    return LibraryFile(path=path, text=files[path])
