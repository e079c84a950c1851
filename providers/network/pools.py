"""Connection pools that may go through a proxy, and never follow a redirect by themselves."""

import ssl
from typing import Any
from urllib.parse import unquote

import urllib3

from planner.model.errors import KubeplanError, UnavailableError

TIMEOUT = urllib3.Timeout(connect=10, read=90)


def pool_for(proxy: str | None, **settings: Any) -> urllib3.PoolManager:
    settings = {"retries": False, "timeout": TIMEOUT, **settings}
    if not proxy:
        return urllib3.PoolManager(**settings)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        if proxy.startswith("socks"):
            from urllib3.contrib.socks import SOCKSProxyManager

            return SOCKSProxyManager(proxy.replace("socks5://", "socks5h://"), **settings)
        login = urllib3.util.parse_url(proxy).auth
        return urllib3.ProxyManager(
            proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login and unquote(login)), **settings
        )
    except ValueError:  # its text would quote the proxy's password
        raise KubeplanError(
            "the proxy's address is not a valid http, https or socks5 URL",
            hint="Check the proxy variables, and `proxy-url` in the kubeconfig.",
        ) from None


def root_cause(error: BaseException) -> BaseException:
    while isinstance(
        inner := error.__cause__ or getattr(error, "reason", None) or next(iter(error.args[-1:]), None), BaseException
    ):
        error = inner
    return error


def connection_failure(error: BaseException, what: str, trust_hint: str) -> KubeplanError:
    """Returns the error for a failed connection.

    It is temporary unless the certificate is not trusted, which will be no different later.
    """
    cause = root_cause(error)
    if isinstance(cause, ssl.SSLCertVerificationError | urllib3.util.ssl_match_hostname.CertificateError):
        return KubeplanError(
            f"the certificate of {what} is not trusted: {getattr(cause, 'verify_message', cause)}", hint=trust_hint
        )
    return UnavailableError(f"cannot reach {what}: {getattr(cause, 'strerror', None) or cause}")
