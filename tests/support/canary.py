"""Looks for a secret wherever kubeplan writes, in every form that it could take there."""

import base64
import gzip
import sqlite3
import zlib
from contextlib import closing, suppress


def forms(secret):
    """Base64 has three spellings of any text, by where in a longer text it starts."""
    raw = secret.encode()
    return [raw, *(base64.b64encode(b"x" * shift + raw)[4:-4] for shift in range(3))]


def stored_by(project):
    for file in project.folder.rglob("*"):
        if file.is_file() and not {"repository", "git", "private"} & set(file.relative_to(project.folder).parts):
            yield str(file), file.read_bytes()
            if file.name == "state.db":
                with closing(sqlite3.connect(file)) as db:
                    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                        for blob in (
                            value
                            for row in db.execute(f"SELECT * FROM {table}")
                            for value in row
                            if isinstance(value, bytes)
                        ):
                            yield f"{file}:{table}", zlib.decompress(blob)
            with suppress(zlib.error):
                yield str(file), zlib.decompress(file.read_bytes())
    for item in project.get("configmaps")["items"] if project.cluster else ():
        if item["metadata"]["name"].startswith("kubeplan-"):
            packed = item.get("binaryData", {}).get("gzip")
            yield item["metadata"]["name"], gzip.decompress(base64.b64decode(packed)) if packed else str(item).encode()


def assert_hidden(project, secrets, *outputs):
    places = [*stored_by(project), *(("output", output.encode()) for output in outputs)]
    assert not [
        (place, secret) for place, data in places for secret in secrets if any(form in data for form in forms(secret))
    ]
