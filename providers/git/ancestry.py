"""Walks history, newest first."""

import heapq
import itertools
from collections.abc import Iterable, Iterator

from dulwich.objects import Commit

from providers.git.mirror import Mirror


def ancestors(mirror: Mirror, tips: Iterable[str]) -> Iterator[Commit]:
    """The tips too."""
    queue: list[tuple[int, bytes, Commit]] = []
    seen: set[str] = set()

    def visit(object_ids: Iterable[str]) -> None:
        for object_id in set(object_ids) - seen:
            seen.add(object_id)
            if commit := mirror.commit(object_id):
                heapq.heappush(queue, (-commit.commit_time, object_id.encode(), commit))

    visit(tips)
    while queue:
        commit = heapq.heappop(queue)[2]
        yield commit
        visit(mirror.parents(commit))


def only_in(mirror: Mirror, tip: str, base: str) -> Iterator[Commit]:
    """What `git log base..tip` lists, as far as the commits' dates follow their order."""
    queue: list[tuple[int, int, Commit]] = []
    in_base: dict[str, bool] = {}
    arrivals = itertools.count()

    def visit(object_id: str, shared: bool) -> None:
        if (object_id not in in_base or shared > in_base[object_id]) and (commit := mirror.commit(object_id)):
            in_base[object_id] = shared
            heapq.heappush(queue, (-commit.commit_time, next(arrivals), commit))

    visit(base, True)
    visit(tip, False)
    while not all(in_base[commit.id.decode()] for _, _, commit in queue):
        commit = heapq.heappop(queue)[2]
        shared = in_base[commit.id.decode()]
        if not shared:
            yield commit
        for parent in mirror.parents(commit):
            visit(parent, shared)
