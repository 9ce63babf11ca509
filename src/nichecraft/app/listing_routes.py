"""Long tables, which are kept here and sent a page at a time."""

import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from nichecraft.app.previews.listing import Listing
from nichecraft.app.project import OpenProject, Project
from nichecraft.app.rendering import respond
from nichecraft.errors import InputError

router = APIRouter(prefix="/projects/{key}/listings")
_LISTINGS_KEPT = 8


def listed(project: Project, listing: Listing) -> dict[str, Any]:
    """Keep a listing for its later pages, and say what the page needs to show the first."""
    kept, name = project.previewer.listings, secrets.token_hex(8)
    with project.lock:
        kept[name] = listing
        while len(kept) > _LISTINGS_KEPT:
            del kept[next(iter(kept))]
    return {"url": f"{project.url}/listings/{name}", "listing": listing, "page": listing.page()}


@router.get("/{name}")
def page_of_listing(
    project: OpenProject,
    name: str,
    group: str = "",
    find: str = "",
    page: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    if not (listing := project.previewer.listings.get(name)):
        raise InputError("This table has expired. Reload the page.")
    return respond("listing_rows.html", listing=listing, page=listing.page(group, find, page))
