"""Plan files on disk."""

from pathlib import Path

from planner.model import limits
from planner.model.errors import KubeplanError
from planner.model.plan import Plan
from planner.plan.file import decode_plan
from providers.files import read_limited, write_whole


def load_plan(file: Path) -> Plan:
    data = read_limited(file, limits.PLAN_BYTES)
    try:
        return decode_plan(data)
    except KubeplanError as error:
        error.message = f"{file}: {error.message}"
        raise


def save_plan(data: bytes, file: Path) -> None:
    try:
        if file.exists() and not file.is_file():  # a pipe or a device
            file.write_bytes(data)
        else:
            write_whole(file.resolve(), data)
    except OSError as error:
        raise KubeplanError(f"cannot write {file}: {error.strerror}") from None
