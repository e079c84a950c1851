"""Where a request goes, where it may be redirected, and the login that it carries."""

import base64
from urllib.parse import urljoin, urlsplit

from planner.model.errors import KubeplanError

MOST_REDIRECTS = 5


def redirect_target(what: str, url: str, location: str) -> str:
    """Returns the address that a redirect leads to, and refuses a step down from HTTPS."""
    try:
        target = urljoin(url, location)
        scheme, _, _ = origin_of(target)
    except ValueError:
        raise KubeplanError(f"{what} redirects to an address that is not a valid URL") from None
    if scheme not in ("https", urlsplit(url).scheme):
        raise KubeplanError(f"{what} redirects to plain HTTP, which kubeplan does not follow")
    return target


def origin_of(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def basic_login(username: str, password: str) -> dict[str, str]:
    return {"authorization": f"Basic {base64.b64encode(f'{username}:{password.strip()}'.encode()).decode()}"}
