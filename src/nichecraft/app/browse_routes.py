"""Choosing among the computer's own files. Only their names are read."""

import os

from fastapi import APIRouter, Response

from nichecraft.app.project import AllProjects
from nichecraft.app.rendering import respond

router = APIRouter()
_MOST_LISTED = 1000


@router.get("/browse")
def browse(projects: AllProjects, path: str = "", folders: bool = False) -> Response:
    """A path that is no folder lists the names that hold its last part, in the nearest folder."""
    folder, sought, problem = projects.path(path), "", ""
    # Unlike Path's own test, this takes a name that is too long or out of reach for no folder.
    while not os.path.isdir(folder) and folder != folder.parent:  # noqa: PTH112
        folder, sought = folder.parent, folder.name
    try:
        with os.scandir(folder) as inside:
            found = sorted(
                (not os.path.isdir(entry), entry.name.casefold(), entry.name)  # noqa: PTH112
                for entry in inside
                if not entry.name.startswith(".")
            )
    except OSError as error:
        found, problem = [], f"This folder cannot be opened: {error.strerror}."
    found = [one for one in found if not (folders and one[0])]
    matching = [one for one in found if sought.casefold() in one[1]]
    if sought and not matching and not problem:
        problem = f"Nothing in this folder is called {sought}."
    entries = [(folder / name, is_file) for is_file, _, name in matching or found]
    return respond(
        "browse.html",
        folder=folder,
        sought=sought if matching else "",
        entries=entries[:_MOST_LISTED],
        count=len(entries),
        problem=problem,
    )
