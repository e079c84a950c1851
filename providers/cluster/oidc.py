"""The kubeconfig's `oidc` auth provider: an ID token, refreshed and saved as kubectl does it."""

import base64
import json
import time
from typing import Any
from urllib.parse import quote_plus, urlencode

import msgspec
import urllib3

from planner.model import limits
from planner.model.errors import KubeplanError
from planner.model.objects import Doc, dig
from providers.cluster.kubeconfig import Context, pem
from providers.cluster.kubeconfig_edit import editing_user
from providers.network.origins import basic_login
from providers.network.pools import connection_failure
from providers.network.proxies import proxy_as_in_go
from providers.network.web import Web, trusting_pem

_EARLY_SECONDS = 10
_IDENTITY = ("idp-issuer-url", "client-id")
_LOG_IN = "Log in again."
_TRUST_HINT = "Check `idp-certificate-authority` in the kubeconfig."
# The only words of a refusal that are repeated, since a description may quote the token.
_REFUSALS = ("invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type")


def id_token(context: Context) -> tuple[str, float]:
    """Returns the user's ID token, refreshed if it has expired, and the time until which it serves."""
    config = _config(context.user)
    if _good_until(config) <= time.time():
        # A refresh token may work only once. So it is spent under the file's lock, and read again first.
        with editing_user(context) as user:
            saved = _config(user)
            if any(saved[name] != config[name] for name in _IDENTITY):
                raise KubeplanError(f"the user of the context `{context.name}` now has another issuer or client")
            config = saved if _good_until(saved) > time.time() else saved | _refreshed(saved)
            user["auth-provider"] = user["auth-provider"] | {"config": config}
    return config["id-token"], _good_until(config)


def _config(user: Doc) -> Doc:
    name = dig(user, "auth-provider", "name")
    if name != "oidc":
        raise KubeplanError(
            f"the kubeconfig's `auth-provider` is `{name}`; as in kubectl, only `oidc` is supported",
            hint="Use an `exec` plugin, such as gke-gcloud-auth-plugin or kubelogin.",
        )
    try:
        config = msgspec.convert(user["auth-provider"].get("config") or {}, dict[str, str | None])
    except msgspec.ValidationError:
        raise KubeplanError("`config` of the kubeconfig's `auth-provider` must be a map of texts") from None
    for setting in _IDENTITY:
        if not config.get(setting):
            raise KubeplanError(f"the kubeconfig's `auth-provider` has no `{setting}`")
    return config


def _good_until(config: Doc) -> float:
    if not config.get("id-token"):
        return 0
    try:
        _, claims, _ = config["id-token"].split(".")
        return float(json.loads(base64.urlsafe_b64decode(f"{claims}==")).get("exp", 0)) - _EARLY_SECONDS
    except (AttributeError, TypeError, ValueError):
        raise KubeplanError("the kubeconfig's `id-token` is not a JWT", hint=_LOG_IN) from None


def _refreshed(config: Doc) -> Doc:
    """Asks the issuer for new tokens, and returns the settings that change."""
    if not config.get("refresh-token"):
        raise KubeplanError("the kubeconfig has no valid `id-token`, and no `refresh-token`", hint=_LOG_IN)
    issuer = config["idp-issuer-url"].removesuffix("/")
    tls = trusting_pem(pem(config, "idp-certificate-authority"), "`idp-certificate-authority`")
    web = Web(f"the OIDC issuer at {issuer}", tls, _TRUST_HINT, proxy_for=proxy_as_in_go)
    response, data = web.get(f"{issuer}/.well-known/openid-configuration")
    endpoint = dig(_decoded(data), "token_endpoint")
    if not isinstance(endpoint, str):
        raise KubeplanError(f"{web.what} names no token endpoint (HTTP {response.status})")

    client, secret = config["client-id"], config.get("client-secret") or ""
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    # Issuers differ in where they want the client named. Go's oauth2 tries the header, and then the form.
    status, answer = _post(web, endpoint, basic_login(quote_plus(client), quote_plus(secret)), form)
    if status != 200:
        status, answer = _post(web, endpoint, {}, form | {"client_id": client, "client_secret": secret})
    if status != 200:
        why = dig(answer, "error") if dig(answer, "error") in _REFUSALS else f"HTTP {status}"
        raise KubeplanError(f"{web.what} refused to refresh the token ({why})", hint=_LOG_IN)
    if not isinstance(dig(answer, "id_token"), str) or not answer["id_token"]:
        raise KubeplanError(f"{web.what} gave no ID token", hint="Log in again, with the scope `openid`.")
    return {"id-token": answer["id_token"], "refresh-token": answer.get("refresh_token") or config["refresh-token"]}


def _post(web: Web, url: str, login: dict[str, str], form: dict[str, str]) -> tuple[int, Any]:
    web.authorise(url, login)
    body = urlencode({name: value for name, value in form.items() if value}).encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    with web.request("POST", url, headers, body, follow=False) as response:
        try:
            return response.status, _decoded(response.read(limits.FILE_BYTES))
        except urllib3.exceptions.HTTPError as error:
            raise connection_failure(error, web.what, _TRUST_HINT) from None


def _decoded(data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        return None
