"""Faults to plant in the command's own process before it runs."""

import itertools
import os
import resource
import signal

from providers.cluster.client import HttpCluster
from state.store import SqliteStore


class KillAt:
    """SIGKILL at the nth boundary. There is one on each side of every journal entry and every write of the record."""

    def __init__(self, boundary=None, before=None):
        self.boundary, self.before = boundary, before

    def __call__(self):
        boundaries = itertools.count(1)

        def guard(owner, name, applies):
            original = getattr(owner, name)

            def guarded(*arguments, **options):
                def cross():
                    if applies(*arguments) and (
                        next(boundaries) == self.boundary or (self.before and self.before in str(arguments[3:5]))
                    ):
                        os.kill(os.getpid(), signal.SIGKILL)

                cross()
                result = original(*arguments, **options)
                cross()
                return result

            setattr(owner, name, guarded)

        guard(SqliteStore, "journal", lambda *arguments: True)
        guard(HttpCluster, "update", lambda cluster, resource, *rest: resource.kind == "ConfigMap")


class FullDisk:
    """No file may grow, from the start or after so many journal entries."""

    def __init__(self, after=0):
        self.after = after

    def __call__(self):
        original, entries = SqliteStore.journal, itertools.count(1)

        def fill():
            # Output goes to files too, and stays below this.
            resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

        def journal(*arguments, **options):
            if next(entries) > self.after:
                fill()
            return original(*arguments, **options)

        SqliteStore.journal = journal
        if not self.after:
            fill()
