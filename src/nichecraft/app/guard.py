"""Who may talk to the app: the holder of its token, from its own pages, on this computer."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_LIMIT = 2 * 10**9
TOO_LARGE = (
    f"An upload can be up to {UPLOAD_LIMIT // 10**9} GB. Use Browse to read larger files where "
    "they are."
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass
class Guard:
    """The token comes in the printed address once, and in a cookie from then on."""

    app: ASGIApp
    token: str
    port: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, cookie = Request(scope), f"nichecraft-{self.port}"
        in_address = self._is_token(request.query_params.get("token"))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if in_address:
                    headers["Set-Cookie"] = (
                        f"{cookie}={self.token}; Path=/; HttpOnly; SameSite=Strict"
                    )
            await send(message)

        # Browsers send the cookie from pages on any port of this computer, so they must say which.
        from_own_page = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        has_token = in_address or (from_own_page and self._is_token(request.cookies.get(cookie)))
        if refusal := self._refusal(request, has_token):
            await refusal(scope, receive, send)
        else:
            await self.app(scope, receive, send_with_headers)

    def _refusal(self, request: Request, has_token: bool) -> PlainTextResponse | None:
        headers = request.headers
        host = headers.get("host")
        if host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            return PlainTextResponse("nichecraft answers only at 127.0.0.1.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("nichecraft answers only its own pages.", 403)
        if not has_token:
            return PlainTextResponse(
                "Open the whole address that nichecraft printed when it started, with its token.",
                403,
            )
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must state its length.", 411)
        if int(headers.get("content-length", 0)) > UPLOAD_LIMIT:
            return PlainTextResponse(TOO_LARGE, 413)
        return None

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), self.token.encode())
