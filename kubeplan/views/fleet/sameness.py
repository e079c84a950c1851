"""Finds what is the same in many places.

Two things are the same if their texts are equal once each app's own name, environment and namespace is replaced by a
placeholder. That loses nothing: putting a place's own words back gives exactly its texts.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Generic, NamedTuple, TypeVar

import msgspec

from kubeplan.views.fleet.places import Place
from planner.model.fleet import FleetPlan

T = TypeVar("T")
Texts = tuple[str, ...]

_IN_A_WORD = re.compile("[A-Za-z0-9]")
_MEANINGS = {"app": "name", "env": "environment", "namespace": "namespace"}


class Occurrence(NamedTuple, Generic[T]):
    place: Place
    texts: Texts
    subject: T


class Group(NamedTuple, Generic[T]):
    texts: Texts  # with placeholders
    occurrences: list[Occurrence[T]]

    @property
    def places(self) -> list[Place]:
        return [each.place for each in self.occurrences]


class Sameness:
    def __init__(self, fleet: FleetPlan) -> None:
        # A placeholder is something that the plan does not hold, so that no text from Git can pass for one.
        self._is_one_app = len(fleet.plans) == 1
        data = b"" if self._is_one_app else msgspec.json.encode(fleet)
        self._marks = {name: _absent_from(data, name) for name in _MEANINGS}
        self._any_mark = re.compile("|".join(self._marks.values()))
        self._used: set[str] = set()

    def legend(self) -> str:
        """Explains the placeholders in the groups that were made so far."""
        used = [f"{mark} is its {_MEANINGS[name]}" for name, mark in self._marks.items() if mark in self._used]
        return f"For each app, {', '.join(used)}." if used else ""

    def groups(self, occurrences: Iterable[Occurrence[T]]) -> list[Group[T]]:
        """Each occurrence is in exactly one group. Groups come in the order of their first occurrences."""
        listed = list(occurrences)
        words = [self._words_of(each.place) for each in listed]
        offers: dict[Texts, list[int]] = defaultdict(list)
        for index, each in enumerate(listed):
            for pattern in _patterns(each.texts, words[index]):
                offers[pattern].append(index)
        shared = [pattern for pattern, indexes in offers.items() if len(indexes) > 1]
        shared.sort(key=lambda pattern: (-len(offers[pattern]), len(self._marks_in(pattern))))
        chosen: dict[int, Texts] = {}
        for pattern in shared:
            if len(free := [index for index in offers[pattern] if index not in chosen]) > 1:
                chosen |= dict.fromkeys(free, pattern)
        # An app called `web` cannot tell its name from a container called `web`, but fits the others' pattern.
        popular = [pattern for pattern, _ in Counter(chosen.values()).most_common(20) if self._marks_in(pattern)]
        members: dict[Texts, list[Occurrence[T]]] = defaultdict(list)
        for index, each in enumerate(listed):
            fitting = (pattern for pattern in popular if self._fits(pattern, words[index], each.texts))
            members[next(fitting, chosen.get(index, each.texts))].append(each)
        return [self._group(pattern, found) for pattern, found in members.items()]

    def _group(self, pattern: Texts, occurrences: list[Occurrence[T]]) -> Group[T]:
        """Writes out each word that all the places have in common."""
        words = [self._words_of(each.place) for each in occurrences]
        common = {mark: word for mark, word in words[0].items() if all(each.get(mark) == word for each in words)}
        texts = tuple(self._filled(text, common) for text in pattern)
        if not self._is_one_app:
            self._used |= self._marks_in(texts)
        return Group(texts, occurrences)

    def _words_of(self, place: Place) -> dict[str, str]:
        plan = place.plan
        own = {"app": plan.app, "env": plan.environment, "namespace": plan.cluster.record_namespace}
        return {self._marks[name]: word for name, word in own.items() if word and not self._is_one_app}

    def _marks_in(self, texts: Texts) -> set[str]:
        return {mark for text in texts for mark in self._any_mark.findall(text)}

    def _filled(self, text: str, words: dict[str, str]) -> str:
        return self._any_mark.sub(lambda match: words.get(match[0], match[0]), text) if "<" in text else text

    def _fits(self, pattern: Texts, words: dict[str, str], texts: Texts) -> bool:
        pairs = zip(pattern, texts, strict=True)
        return len(pattern) == len(texts) and all(self._filled(general, words) == text for general, text in pairs)


def _absent_from(data: bytes, name: str) -> str:
    numbered = {match[1] for match in re.finditer(rf"<{name}(\d*)>".encode(), data)}
    suffixes = ("", *map(str, range(2, len(numbered) + 2)))
    return next(f"<{name}{suffix}>" for suffix in suffixes if suffix.encode() not in numbered)


def _patterns(texts: Texts, words: dict[str, str]) -> Iterator[Texts]:
    """The texts as they are, and with each choice of the place's own words replaced."""
    whole = "\n".join(texts)
    present = [(word, mark) for mark, word in words.items() if word in whole]
    choices = (dict(each[::-1]) for size in range(len(present)) for each in combinations(present, size + 1))
    yield from dict.fromkeys([texts, *(_replaced(texts, marks) for marks in choices)])


def _replaced(texts: Texts, marks: dict[str, str]) -> Texts:
    return tuple("".join(_pieces(text, marks)) for text in texts)


def _pieces(text: str, marks: dict[str, str]) -> Iterator[str]:
    """The text with a mark for each of the words, the longest first. Compiling a pattern for each app is too slow."""
    done = 0
    found = sorted((at, -len(word), word) for word in marks for at in _places_of(word, text))
    for start, _, word in found:
        if start >= done:
            yield text[done:start] + marks[word]
            done = start + len(word)
    yield text[done:]


def _places_of(word: str, text: str) -> Iterator[int]:
    """Where it stands whole, and not as part of a longer run of letters and digits."""
    at = -1
    while (at := text.find(word, at + 1)) >= 0:
        if not (at and _IN_A_WORD.match(text, at - 1)) and not _IN_A_WORD.match(text, at + len(word)):
            yield at
