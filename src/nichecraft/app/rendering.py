"""The app's templates. They draw figures and tables with the report's own."""

from functools import cache
from typing import Any

import jinja2
from fastapi import Response
from fastapi.responses import HTMLResponse

from nichecraft import report
from nichecraft.app.forms import unapplied
from nichecraft.app.guard import TOO_LARGE, UPLOAD_LIMIT
from nichecraft.app.problems import in_app_terms, place_of
from nichecraft.app.steps import STEPS
from nichecraft.app.timelines import by_time
from nichecraft.messages import joined
from nichecraft.report.parts import templates


@cache
def _environment() -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(package) for package in ("nichecraft.app", report.__name__)]
    environment = templates().overlay(
        loader=jinja2.ChoiceLoader(loaders), finalize=in_app_terms, cache_size=100
    )
    environment.globals = environment.globals | {
        "steps": STEPS,
        "unapplied_in": unapplied,
        "upload_limit": UPLOAD_LIMIT,
        "too_large": TOO_LARGE,
    }
    environment.filters = environment.filters | {
        "sentences": joined,
        "place": place_of,
        "by_time": by_time,
    }
    return environment


def html(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(content)


def respond(template: str, status: int = 200, **content: Any) -> HTMLResponse:
    return HTMLResponse(html(template, **content), status)


def go_to(url: str) -> Response:
    return Response(headers={"HX-Redirect": url})


def refresh(notice: str = "") -> Response:
    """Have the page loaded again, and then show the notice."""
    return Response(headers={"HX-Refresh": "true", "Notice": notice})
