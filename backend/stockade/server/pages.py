"""The built console, and the probes."""

from fastapi import APIRouter
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from stockade.core import bundled
from stockade.core.web import AppContext

router = APIRouter(include_in_schema=False)


@router.get("/healthz")
async def is_alive() -> dict[str, bool]:
    return {"alive": True}


@router.get("/readyz")
def is_ready(context: AppContext) -> JSONResponse:
    parts = {"database": True, "broker": context.wakeups.reachable()}
    try:
        with context.database.read() as tx:
            tx.scalar(select(1))
    except OperationalError:
        parts["database"] = False
    return JSONResponse(parts, 200 if all(parts.values()) else 503)


@router.api_route("/{path:path}", methods=["GET", "HEAD"])
def console(path: str) -> Response:
    """Any address that is not a file is one of the console's own pages."""
    root = bundled.CONSOLE.resolve()
    file = (root / path[:255]).resolve()
    if file.is_relative_to(root) and file.is_file():
        hashed = path.startswith("assets/")
        caching = "public, max-age=31536000, immutable" if hashed else "no-cache"
        return FileResponse(file, headers={"Cache-Control": caching})
    if path.startswith(("api/", "assets/")):
        raise HTTPException(404, "there is nothing at this address")
    if not (root / "index.html").is_file():
        return PlainTextResponse("The console's pages are not built. Run `make setup`.", 503)
    return FileResponse(root / "index.html", headers={"Cache-Control": "no-cache"})
