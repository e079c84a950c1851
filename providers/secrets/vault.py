"""Reads from Vault's key-value engines, set up by Vault's usual variables."""

import json
import os
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from planner.model.errors import KubeplanError, did_you_mean
from planner.model.objects import dig
from providers.network.origins import redirect_target
from providers.network.web import Web, trusting
from providers.system.files import read_limited

_REDIRECTS = (301, 302, 307)


class Vault:
    """A client for Vault.

    It remembers what it has read, so make a new one for each use.
    """

    def __init__(self) -> None:
        self._address = os.environ.get("VAULT_ADDR", "").rstrip("/")
        if not self._address:
            raise KubeplanError("a `vault:` reference needs VAULT_ADDR")
        self._web = Web(
            f"Vault at {self._address}", _tls(), "Set VAULT_CACERT.", os.environ.get("VAULT_TLS_SERVER_NAME")
        )
        headers = {"X-Vault-Token": _token(), "X-Vault-Namespace": os.environ.get("VAULT_NAMESPACE", "")}
        self._login = {name: value for name, value in headers.items() if value}
        self._web.authorise(self._address, self._login)
        self._secrets: dict[str, dict[str, Any]] = {}

    def read(self, path: str, key: str) -> str:
        if path not in self._secrets:
            self._secrets[path] = self._secret(path)
        values = self._secrets[path]
        if key not in values:
            raise KubeplanError(f"the Vault secret {path} has no key `{key}`.{did_you_mean(key, values)}")
        return value if isinstance(value := values[key], str) else json.dumps(value)

    def _secret(self, path: str) -> dict[str, Any]:
        status, mount = self._get(f"sys/internal/ui/mounts/{path}")
        versioned = dig(mount, "data", "options", "version") == "2"
        root = dig(mount, "data", "path") or ""
        status, answer = self._get(f"{root}data/{path.removeprefix(root)}" if versioned else path)
        values = dig(answer, "data", "data") if versioned else dig(answer, "data")
        if status == 403:
            raise KubeplanError(
                f"Vault does not let this token read {path}",
                hint="Check VAULT_TOKEN, its policy, and that the mount exists.",
            )
        if not isinstance(values, dict):
            hint = "Leave `data/` out of the path, as with `vault kv get`." if versioned and "/data/" in path else None
            raise KubeplanError(f"Vault has no secret at {path} (HTTP {status})", hint=hint)
        return values

    def _get(self, path: str) -> tuple[int, Any]:
        url = f"{self._address}/v1/{quote(path)}"
        response, data = self._web.get(url, follow=False)
        location = response.get_redirect_location()
        # A standby points at the active node. As in Vault's own client, the token follows one redirect.
        if location and response.status in _REDIRECTS and not _is_set("VAULT_DISABLE_REDIRECTS"):
            url = redirect_target(self._web.what, url, location)
            self._web.authorise(url, self._login)
            response, data = self._web.get(url, follow=False)
        if response.get_redirect_location():
            raise KubeplanError(
                f"{self._web.what} gave a redirect that is not followed (HTTP {response.status})",
                hint="Set VAULT_ADDR to the active node.",
            )
        with suppress(ValueError):
            return response.status, json.loads(data)
        return response.status, None


def _token() -> str:
    file = Path.home() / ".vault-token"
    token = os.environ.get("VAULT_TOKEN") or (read_limited(file).decode(errors="replace") if file.exists() else "")
    return token.strip()  # an agent at VAULT_ADDR needs none


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "t", "true")


def _tls() -> ssl.SSLContext:
    tls = trusting(os.environ.get("VAULT_CACERT") or None, os.environ.get("VAULT_CAPATH") or None)
    if _is_set("VAULT_SKIP_VERIFY"):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if certificate := os.environ.get("VAULT_CLIENT_CERT"):
        try:
            tls.load_cert_chain(certificate, os.environ.get("VAULT_CLIENT_KEY"), password="")
        except OSError as error:
            raise KubeplanError(f"cannot load VAULT_CLIENT_CERT and VAULT_CLIENT_KEY: {error.strerror}") from None
    return tls
