"""Runs the command in a process of its own. Forking a server that has it loaded saves a second on each run."""

import json
import multiprocessing
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from kubeplan.__main__ import main

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


def _child(arguments, environment, folder, output, prepare):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment, KUBEPLAN_DEBUG="1")
    for number, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(Path(output, name), os.O_WRONLY), number)
    if prepare:
        prepare()
    sys.argv[1:] = arguments
    main()


class Running:
    def __init__(self, arguments, environment, folder, prepare=None):
        self._output = tempfile.TemporaryDirectory()
        for name in ("out", "err"):
            Path(self._output.name, name).touch()
        self._process = _context.Process(
            target=_child,
            args=(list(map(str, arguments)), environment, folder, self._output.name, prepare),
            daemon=True,
        )
        self._process.start()
        self.pid = self._process.pid

    def so_far(self, name="err"):
        return Path(self._output.name, name).read_text()

    def wait(self, seconds=180):
        self._process.join(seconds)
        if self._process.is_alive():
            self._process.kill()
            raise AssertionError(f"the command did not end:\n{self.so_far()}")
        with self._output:
            result = Result(self._process.exitcode, self.so_far("out"), self.so_far("err"))
        assert "Traceback" not in result.err, result.err
        return result
