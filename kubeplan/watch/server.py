"""Serves the read-only pages and their JSON behind the token, and metrics, liveness and the Git webhook."""

import base64
import hmac
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from kubeplan.views.findings import Command
from kubeplan.views.metrics import metrics_text
from kubeplan.watch.diagnoser import Diagnoser
from kubeplan.watch.loop import Watcher
from kubeplan.watch.page_routes import PageRoutes
from kubeplan.watch.report import log
from kubeplan.watch.status_json import watch_json
from kubeplan.watch.under_way import survey_now
from planner.model import limits
from planner.model.errors import KubeplanError
from providers.network.addresses import is_loopback
from providers.secrets.references import References

_HINTS_A_MINUTE = 60
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
]


class _Service:
    def __init__(self, watcher: Watcher, diagnoser: Diagnoser, token: str | None, webhook_secret: str | None) -> None:
        self._watcher, self._diagnoser = watcher, diagnoser
        self._token, self._secret = token, webhook_secret
        self._hints: deque[float] = deque(maxlen=_HINTS_A_MINUTE)

    def routes(self, pages: PageRoutes) -> list[Route]:
        private = pages.by_path | {"/api/status": self._status}
        return [
            *(Route(path, self._private(respond)) for path, respond in private.items()),
            Route("/metrics", self._metrics),
            Route("/healthz", self._health),
            Route("/webhook", self._webhook, methods=["POST"]),
        ]

    def _private(self, respond: Callable[[Request], Response]) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            if self._token is None:
                # A web page could point a name of its own at loopback, and read this.
                return (
                    respond(request)
                    if is_loopback(request.url.hostname or "")
                    else PlainTextResponse("Use a loopback address.\n", 403)
                )
            if hmac.compare_digest(_offered_token(request), self._token.encode()):
                return respond(request)
            return PlainTextResponse(
                "Give the token, as a bearer token or a password.\n",
                401,
                {"WWW-Authenticate": 'Basic realm="kubeplan"'},
            )

        return endpoint

    def _status(self, request: Request) -> Response:
        return Response(watch_json(self._watcher, self._diagnoser), media_type="application/json")

    async def _health(self, request: Request) -> Response:
        """It takes no thread, since viewers of a slow page may have them all."""
        if stalls := self._watcher.stalls():
            return PlainTextResponse("".join(f"{stall}\n" for stall in stalls), 503)
        return PlainTextResponse("ok\n")

    def _metrics(self, request: Request) -> Response:
        reports = self._watcher.reports
        text = metrics_text(
            [survey_now(report, self._diagnoser) for report in reports],
            {report.survey.app.id: dict(report.counts) for report in reports},
        )
        return Response(text, media_type="text/plain; version=0.0.4")

    async def _webhook(self, request: Request) -> Response:
        """Takes a signed request as a hint to fetch. Nothing in the payload is read, let alone believed."""
        if self._secret is None:
            return PlainTextResponse("Set `watch.webhook_secret_ref` first.\n", 404)
        secret = self._secret.encode()
        size = 0
        signature = hmac.new(secret, digestmod="sha256")
        async for chunk in request.stream():
            size += len(chunk)
            if size > limits.WEBHOOK_BYTES:
                return PlainTextResponse("Too large.\n", 413)
            signature.update(chunk)
        digest = signature.hexdigest().encode()
        proofs = {"X-Hub-Signature-256": b"sha256=" + digest, "X-Gitea-Signature": digest, "X-Gitlab-Token": secret}
        if not any(
            hmac.compare_digest(request.headers.get(name, "").encode(), proof) for name, proof in proofs.items()
        ):
            return PlainTextResponse("Bad signature.\n", 401)
        if len(self._hints) == _HINTS_A_MINUTE and time.monotonic() - self._hints[0] < 60:
            return PlainTextResponse("Too many.\n", 429, {"Retry-After": "60"})
        self._hints.append(time.monotonic())
        self._watcher.wake_all(git=True)
        return PlainTextResponse("Fetching.\n", 202)


def _offered_token(request: Request) -> bytes:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    with suppress(ValueError):
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else value.encode()
    return b""


def _secret(references: References, key: str, reference: str | None) -> str | None:
    """The value of a setting that is set. An empty one must not pass for no setting, which guards nothing."""
    if reference is None:
        return None
    if value := references.resolve(reference).strip():
        return value
    raise KubeplanError(f"`watch.{key}` names `{reference}`, which is empty", hint="Put the secret there.")


@contextmanager
def serving(watcher: Watcher, address: str, command: Command) -> Iterator[None]:
    """Serves HTTP on a thread of its own for as long as the context lasts."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"
    settings, references = watcher.workspace.config.settings.watch, watcher.workspace.references
    token = _secret(references, "token_ref", settings.token_ref)
    secret = _secret(references, "webhook_secret_ref", settings.webhook_secret_ref)
    if token is None and not is_loopback(host):
        raise KubeplanError(
            f"listening on {host} takes a token for the page", hint="Set `watch.token_ref` in kubeplan.yaml."
        )
    try:
        listener = socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, ValueError) as error:
        raise KubeplanError(f"cannot listen on {address}: {error}") from None
    diagnoser = Diagnoser(watcher)
    service = _Service(watcher, diagnoser, token, secret)
    application = Starlette(routes=service.routes(PageRoutes(watcher, diagnoser, command)))
    server = uvicorn.Server(
        uvicorn.Config(
            application, log_level="critical", headers=_HEADERS, limit_concurrency=200, timeout_graceful_shutdown=2
        )
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    diagnoser.thread.start()
    log(f"serving http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(5)
