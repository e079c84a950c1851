"""Notes all that a render asks of a tree. Another tree that gives the same answers gives the same render."""

import hashlib
from typing import Literal

from planner.model.errors import KubeplanError
from planner.model.objects import content_hash
from providers.source_files.tree import Kind, Tree

Question = Literal["locate", "entries", "content"]
Reads = dict[Question, dict[str, str]]  # for each question, the answer about each path


class WatchedTree(Tree):
    def __init__(self, tree: Tree) -> None:
        self.identity, self.commit = tree.identity, tree.commit
        self._tree = tree
        self.reads: Reads = {"locate": {}, "entries": {}, "content": {}}

    def _note(self, question: Question, path: str) -> None:
        if path not in self.reads[question]:
            self.reads[question][path] = _answer(self._tree, question, path)

    def locate(self, path: str) -> tuple[str, Kind] | None:
        self._note("locate", path)
        return self._tree.locate(path)

    def entries(self, folder: str) -> dict[str, Kind]:
        self._note("entries", folder)
        return self._tree.entries(folder)

    def content(self, path: str) -> bytes:
        self._note("content", path)
        return self._tree.content(path)

    def id_of(self, path: str) -> str:
        self._note("content", path)
        return self._tree.id_of(path)


def answers_alike(tree: Tree, reads: Reads) -> bool:
    for question, asked in reads.items():
        known = {} if tree.answers is None else tree.answers.setdefault(question, {})
        for path, answer in asked.items():
            if path not in known:
                known[path] = _answer(tree, question, path)
            if known[path] != answer:
                return False
    return True


def _answer(tree: Tree, question: Question, path: str) -> str:
    try:
        found = tree.locate(path)
    except KubeplanError as error:
        return error.message
    if found and (question, found[1]) == ("entries", "folder"):
        return content_hash(tree.entries(found[0]))
    if found and (question, found[1]) == ("content", "file"):
        return tree.id_of(path) or hashlib.sha256(tree.content(found[0])).hexdigest()
    return str(found)
