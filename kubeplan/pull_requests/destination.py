"""Where a comment goes, and with which token: the flags, and for the rest what the CI says."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from planner.model.errors import KubeplanError, did_you_mean
from providers.forges.ci import Job, job_of
from providers.forges.hosts import FORGES, Forge, GitHub, GitLab
from providers.network.origins import origin_of
from providers.secrets.references import REFERENCE, References


class Destination(Struct, frozen=True, kw_only=True):
    forge: type[Forge]
    api_url: str
    project: str
    number: int
    job: Job

    def __str__(self) -> str:
        return f"{self.project}{'!' if self.forge is GitLab else '#'}{self.number}"


def find_destination(
    variables: Mapping[str, str],
    *,
    forge: str | None = None,
    api_url: str | None = None,
    project: str | None = None,
    number: int | None = None,
) -> Destination:
    job = job_of(variables, read_event=number is None)
    kind = _forge_named(forge) if forge else _forge_at(api_url or "") or job.forge
    if not kind:
        raise KubeplanError(
            "this is not a job of GitHub, GitLab, Gitea or Forgejo, so the host is unknown",
            hint="Name the request with --forge, --api-url, --project and --request.",
        )
    if kind is not job.forge:
        job = Job()  # it speaks of another host
    api_url = api_url or job.api_url or kind.public_api or ""
    project = project or job.project
    request = str(number or job.number)
    given = {"--api-url": api_url, "--project": project, "--request": request}
    if missing := [flag for flag, value in given.items() if not value]:
        only_the_request = job.forge and missing == ["--request"]
        raise KubeplanError(
            "this job is not for a pull request" if only_the_request else "the pull request is not known",
            hint=f"Name it with {' and '.join(missing)}.",
        )
    if not re.fullmatch(r"[1-9][0-9]{0,17}", request):
        raise KubeplanError(f"`{request}` is not the number of a request", hint="Name it with --request.")
    return Destination(
        forge=kind, api_url=_api_root(kind, api_url), project=_project(kind, project), number=int(request), job=job
    )


def _forge_named(name: str) -> type[Forge]:
    if name.lower() not in FORGES:
        raise KubeplanError(f"--forge takes {', '.join(FORGES)}, and not `{name}`.{did_you_mean(name, FORGES)}")
    return FORGES[name.lower()]


def _forge_at(api_url: str) -> type[Forge] | None:
    url = api_url.rstrip("/")
    return next((kind for kind in FORGES.values() if url.endswith(kind.api_path) or url == kind.public_api), None)


def _api_root(kind: type[Forge], url: str) -> str:
    url = url.strip().rstrip("/")
    try:
        scheme, host, _ = origin_of(url)
    except ValueError:
        scheme, host = "", None
    if scheme not in ("http", "https") or not host or re.search(r"[?#\s]", url) or "@" in urlsplit(url).netloc:
        raise KubeplanError(  # which does not quote it, since it may hold a token
            "the API's address must be an https:// URL with no login and no query",
            hint=f"For example: --api-url https://git.example.com{kind.api_path}",
        )
    if kind is GitHub:  # whose API is at the root on some hosts, so that no path can be assumed
        return str(GitHub.public_api) if host == "github.com" else url
    return url.removesuffix(kind.api_path) + kind.api_path


def _project(kind: type[Forge], project: str) -> str:
    project = project.strip().strip("/")
    name = r"(?!\.\.?(/|$))[\w.+-]+"
    if not re.fullmatch(rf"\d+|{name}(/{name})+" if kind is GitLab else f"{name}/{name}", project):
        form = "a number or GROUP/NAME, with any subgroups" if kind is GitLab else "OWNER/NAME"
        raise KubeplanError(f"a project on {kind.title} is {form}", hint="Name it with --project.")
    return project


def find_token(variables: Mapping[str, str], destination: Destination, reference: str | None) -> str:
    if reference is not None:
        return _resolved(reference)
    names = (*destination.forge.token_variables, *destination.job.token_variables)
    if token := next(filter(None, (variables.get(name, "").strip() for name in names)), None):
        return token
    fork = "\nThe request comes from a fork, whose jobs get no secrets." if destination.job.is_from_fork else ""
    raise KubeplanError(
        f"there is no token for {destination.forge.title}",
        hint=f"Set {names[0]}, or name one with --token-ref. {destination.forge.token_needs}{fork}",
    )


def _resolved(reference: str) -> str:
    if not REFERENCE.fullmatch(reference):
        raise KubeplanError(
            "--token-ref takes `env:NAME`, `file:PATH` or `vault:PATH#KEY`, and never the token itself",
            hint="Other users of a machine can read a command line. If that was a token, replace it.",
        )
    try:
        token = References(Path()).resolve(reference).strip()
    except KubeplanError as error:
        name = reference.partition(":")[2]
        if re.fullmatch(r"[\w.-]{20,}", name) and not name.isupper():  # as after `env:$TOKEN`
            error.mask(lambda text: text.replace(name, "(what --token-ref names)"))
        if reference.startswith("env:"):
            error.hint = "--token-ref takes the variable's name, with no `$`."
        raise
    if not token:
        raise KubeplanError("the token that --token-ref names is empty")
    return token
