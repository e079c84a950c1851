"""Files that SOPS has encrypted, opened by the real `sops`."""

import json
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from planner.model.errors import KubeplanError, RefusedError
from planner.model.objects import dig
from planner.model.paths import Path as FieldPath
from providers.documents.builder import Document
from providers.documents.reader import read_documents
from providers.network.addresses import is_loopback
from providers.secrets.content import ContentSecrets
from providers.system.programs import ProgramFailedError

_ENCRYPTED = "ENC[AES256_GCM,"
_FLAT_VAULT_ADDRESS = re.compile(r"hc_vault[^=:\n]*vault_address[^=:\n]*[=:] *(.*)", re.IGNORECASE)
# These say which object it is, so they are never secret.
_IDENTITY = {("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")}


def is_encrypted(data: bytes) -> bool:
    return _ENCRYPTED.encode() in data and bool(
        re.search(rb'^\s*"?sops"?\s*:|^sops_mac=|^\[sops\]', data, re.MULTILINE)
    )


def read_opened(data: bytes, file: str, content: ContentSecrets) -> list[Document]:
    """Like `read_documents`, with a token for each value that was encrypted."""
    return opened_documents(read_documents(data, file), data, file, content)


def opened_documents(documents: list[Document], data: bytes, file: str, content: ContentSecrets) -> list[Document]:
    """The same for a file that has been parsed."""
    if not documents or not _is_to_open(documents[0]):
        return documents
    form = "json" if file.lower().endswith(".json") else "yaml"
    _refuse_other_vaults(data, file, form)  # in a preview too
    plain = (
        read_documents(decrypt(data, file, content, form=form, output=form), file) if content.resolves else documents
    )
    return [_opened(document, opened, file, content) for document, opened in zip(documents, plain, strict=False)]


def read_each_opened(data: bytes, file: str, content: ContentSecrets) -> list[Document]:
    """Like `read_opened`, as Flux does it: each document by itself, and whatever its plain fields have become."""

    def opened(document: Document) -> Document:
        if not content.resolves:
            return _opened(document, document, file, content)
        alone = json.dumps(document.value).encode()
        plain = decrypt(alone, file, content, form="json", output="json", check_mac=False)
        return _opened(document, read_documents(plain, file)[0], file, content)

    return [opened(document) if _is_to_open(document) else document for document in read_documents(data, file)]


def _is_to_open(document: Document) -> bool:
    return str(dig(document.value, "sops", "mac")).startswith(_ENCRYPTED) and not stays_encrypted(document.value)


def stays_encrypted(body: Any) -> bool:
    """Whether an object is for an operator in the cluster to decrypt."""
    switch = dig(body, "metadata", "annotations", "kustomize.toolkit.fluxcd.io/decrypt")
    return dig(body, "kind") == "SopsSecret" or str(switch).lower() == "disabled"


def _opened(encrypted: Document, plain: Document, file: str, content: ContentSecrets) -> Document:
    body = {key: value for key, value in encrypted.value.items() if key != "sops"}
    return encrypted._replace(value=_tokenised(body, plain.value, content, file))


def _refuse_other_vaults(data: bytes, file: str, form: str) -> None:
    if form in ("dotenv", "ini"):
        addresses = _FLAT_VAULT_ADDRESS.findall(data.decode(errors="replace"))
    else:
        keys = (_vault_keys(dig(document.value, "sops")) for document in read_documents(data, file))
        addresses = [str(dig(entry, "vault_address")) for entries in keys for entry in entries]
    for address in addresses:
        if address.strip().rstrip("/") != os.environ.get("VAULT_ADDR", "").rstrip("/"):
            raise RefusedError(f"{file} would send the Vault token to {address}, which is not VAULT_ADDR")


def _vault_keys(metadata: Any) -> list[Any]:
    groups = metadata["key_groups"] if isinstance(dig(metadata, "key_groups"), list) else []
    entries = []
    for group in (metadata, *groups):
        keys = dig(group, "hc_vault")
        if isinstance(keys, list):
            entries += keys
    return entries


def decrypt(
    data: bytes, file: str, content: ContentSecrets, *, form: str, output: str, check_mac: bool = True
) -> bytes:
    _refuse_other_vaults(data, file, form)
    content.decrypted.append(file)
    flags = [] if check_mac else ["--ignore-mac"]
    arguments = ["--decrypt", *flags, f"--input-type={form}", f"--output-type={output}", "/dev/stdin"]
    with tempfile.TemporaryDirectory(prefix="kubeplan-") as folder:
        try:
            # Unlike a renderer, it needs the runner's environment: that is where its keys are.
            return content.programs.run("sops", arguments, Path(folder), environment=_environment(), stdin=data)
        except ProgramFailedError as error:
            raise KubeplanError(
                f"sops could not decrypt {file}",
                details=error.details,
                hint="Give it the key, as with SOPS_AGE_KEY_FILE.",
            ) from None


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    if key_file := environment.get("SOPS_AGE_KEY_FILE"):
        environment["SOPS_AGE_KEY_FILE"] = str(Path(key_file).absolute())
    with suppress(ValueError):
        if is_loopback(host := urlsplit(environment.get("VAULT_ADDR", "")).hostname or ""):
            # Vault's client follows its own two variables even to loopback, and Go knows `localhost` in one case only.
            for name in ("VAULT_HTTP_PROXY", "VAULT_PROXY_ADDR"):
                environment.pop(name, None)
            exempt = environment.get("NO_PROXY") or environment.get("no_proxy")
            environment["NO_PROXY"] = f"{exempt},{host}" if exempt else host
    return environment


def _tokenised(encrypted: Any, plain: Any, content: ContentSecrets, file: str, path: FieldPath = ()) -> Any:
    if isinstance(encrypted, dict):
        return {
            key: _tokenised(value, dig(plain, key), content, file, (*path, key)) for key, value in encrypted.items()
        }
    if isinstance(encrypted, list):
        items, opened = (
            [item for item in side if not str(item).endswith(",type:comment]")] for side in (encrypted, plain)
        )
        return [_tokenised(item, other, content, file, (*path, 0)) for item, other in zip(items, opened, strict=False)]
    if not (isinstance(encrypted, str) and encrypted.startswith(_ENCRYPTED)):
        return encrypted
    if path in _IDENTITY and not content.resolves:
        raise KubeplanError(
            f"{file} encrypts its kind or its name, and a preview decrypts nothing",
            hint="Encrypt only `data` and `stringData`, with `encrypted_regex`.",
        )
    return plain if path in _IDENTITY else content.token_for(encrypted, lambda: plain)
