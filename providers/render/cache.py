"""Renders that were made before. One may hold secrets, so each is encrypted whole; nor can one be planted."""

import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from planner.model.objects import Rendering, content_hash
from providers.secrets.keys import Key
from providers.source_files.tree import Tree
from providers.source_files.watched import Reads, answers_alike
from providers.system.files import private_folder, write_whole
from providers.system.programs import Programs

_CACHED_RENDERS = 24  # one app may have several sources, charts and post-render steps


class _Entry(Struct, frozen=True):
    rendering: Rendering
    stamps: dict[str, str]  # of the programs that made it
    reads: Reads = {}  # what it asked of its tree


class RenderCache(Struct, frozen=True):
    folder: Path
    key: Key
    programs: Programs

    def _name(self, inputs: object) -> str:
        return self.key.mac("cache", content_hash(inputs).encode()).hex()

    def get(self, inputs: object, tree: Tree | None = None) -> Rendering | None:
        """Returns the render of these inputs, unless a program that made it, or a file that it read, has changed."""
        name = self._name(inputs)
        with suppress(OSError):
            if (data := self.key.decrypt((self.folder / name).read_bytes(), name.encode())) is not None:
                entry = msgspec.msgpack.decode(zlib.decompress(data), type=_Entry)
                has_the_programs = self.programs.stamps(entry.stamps) == entry.stamps
                if has_the_programs and (tree is None or answers_alike(tree, entry.reads)):
                    return entry.rendering
        return None

    def put(self, inputs: object, rendering: Rendering, reads: Reads | None = None) -> None:
        name = self._name(inputs)
        with suppress(OSError):
            stamps = self.programs.stamps(rendering.programs)
            data = zlib.compress(msgspec.msgpack.encode(_Entry(rendering, stamps, reads or {})), 1)
            write_whole(private_folder(self.folder) / name, self.key.encrypt(data, name.encode()), 0o600)
            for old in sorted(self.folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-_CACHED_RENDERS]:
                old.unlink()
