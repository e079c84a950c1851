"""Small templates, and what they left in the cluster."""

import base64
import io
import tarfile

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from planner.model.catalog import Catalog


def template(kind, name, /, *, before="", annotations="{}", **fields):
    """A Secret or a ConfigMap whose fields are these template expressions."""
    section = "stringData" if kind == "Secret" else "data"
    lines = "".join(f"  {key}: {{{{ {expression} | quote }}}}\n" for key, expression in fields.items())
    metadata = f"{{name: {name}, annotations: {annotations} }}"
    return f"{before}\napiVersion: v1\nkind: {kind}\nmetadata: {metadata}\n{section}:\n{lines}"


def packed(name, files, version="1.0.0"):
    files = {"Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {version}\n", **files}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, content in files.items():
            data, member = content.encode() if isinstance(content, str) else content, tarfile.TarInfo(f"{name}/{path}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def secret_data(project, name="credentials"):
    return {key: base64.b64decode(value).decode() for key, value in project.get(f"secrets/{name}")["data"].items()}


def doubts(plan):
    return {item["path"]: item["doubt"] for item in plan.json["generated"] if item["doubt"]}


def hosts_of(certificate, *, key, authority):
    """The names in a certificate, which must fit its key and its authority."""
    parsed = x509.load_pem_x509_certificate(certificate.encode())
    parsed.verify_directly_issued_by(x509.load_pem_x509_certificate(authority.encode()))
    assert load_pem_private_key(key.encode(), None).public_key() == parsed.public_key()
    return parsed.extensions.get_extension_for_class(x509.SubjectAlternativeName).value.get_values_for_type(
        x509.DNSName
    )


def hold_the_api_list():
    """A `prepare` for tests of the render cache. The list is part of its key, and other tests add kinds meanwhile."""
    Catalog.api_versions = frozenset({"v1"})
