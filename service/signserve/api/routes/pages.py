"""Serves the camera page and the API's own page. They load nothing from any other host."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

router = APIRouter(include_in_schema=False)

# A name from a request is only ever looked up here, never made into a path.
_FILES = {path.name: path for path in (Path(__file__).parents[1] / "static").iterdir()} | {
    name: Path(str(files("fastapi_offline") / "static" / name)) for name in ("swagger-ui-bundle.js", "swagger-ui.css")
}
# Python would ask the system, and Windows' registry may call a script plain text, which a browser refuses to run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; media-src blob:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; form-action 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # Or an upgraded server's page would run the scripts of the one before.
    "Cache-Control": "no-cache",
}


@router.get("/")
async def camera_page() -> FileResponse:
    """Serve the camera page."""
    return await static_file("index.html")


@router.get("/docs")
async def api_page() -> FileResponse:
    """Serve the page on which the routes can be tried."""
    return await static_file("docs.html")


@router.get("/static/{name}")
async def static_file(name: str) -> FileResponse:
    """Serve one of the pages' files."""
    if name not in _FILES:
        raise HTTPException(404)
    return FileResponse(_FILES[name], headers=_HEADERS, media_type=_MEDIA_TYPES[_FILES[name].suffix])
