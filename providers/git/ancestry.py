"""Walks history, newest first."""

import heapq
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
