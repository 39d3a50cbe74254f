"""The answer store: every raw answer, in SQLite, keyed by all that could change it."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import MISSING, fields
from functools import lru_cache
from pathlib import Path

from modaudit.backends import Answer, Cuttable, Part, Request
from modaudit.errors import InputError
from modaudit.paths import cache_folder

FORMAT_VERSION = 1
_ANSWER_FIELDS = [field.name for field in fields(Answer)]
_REQUEST_SETTINGS = [field for field in fields(Request) if field.default is not MISSING]


def request_key(model_identity: str, request: Request) -> bytes:
    """Settings at their default are left out, so adding one keeps old keys valid. Never change a default."""
    settings = {
        field.name: getattr(request, field.name)
        for field in _REQUEST_SETTINGS
        if getattr(request, field.name) != field.default
    }
    messages = [[message.role, *map(_part_digest, message.parts)] for message in request.messages]
    return hashlib.sha256(json.dumps([model_identity, messages, settings], sort_keys=True).encode()).digest()


@lru_cache(maxsize=1024)
def _part_digest(part: Part) -> str:
    if isinstance(part, str | Cuttable):
        kind, text = ("text", part) if isinstance(part, str) else ("cuttable", part.text)
        return f"{kind}:{hashlib.sha256(text.encode()).hexdigest()}"
    return f"image:{part.digest}"


class AnswerStore:
    """Any number of processes may share one. Each `put` is one transaction, and the first answer stands."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or cache_folder() / "answers.sqlite"
        with self._transaction() as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise InputError(f"{self.path} has the newer store format {version}. Upgrade modaudit.")
            if version == 0:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, model TEXT, answer TEXT)"
                )
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Answer]:
        with self._transaction() as database:
            rows = (database.execute("SELECT key, answer FROM answers WHERE key = ?", (key,)) for key in keys)
            return {key: _decoded(answer) for found in rows for key, answer in found}

    def has_answers_of(self, model_name: str) -> bool:
        with self._transaction() as database:
            return bool(database.execute("SELECT 1 FROM answers WHERE model = ?", (model_name,)).fetchone())

    def put(self, model_name: str, answers: Mapping[bytes, Answer]) -> None:
        """Errors are not kept: the next run tries those requests again."""
        rows = [
            (key, model_name, json.dumps({name: getattr(answer, name) for name in _ANSWER_FIELDS}))
            for key, answer in answers.items()
            if answer.status != "error"
        ]
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        # The default journal, unlike WAL, also works on the network disks of a cluster.
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                yield database
        except (sqlite3.DatabaseError, OSError) as error:
            raise InputError(
                f"{self.path}: the answer store cannot be used ({error}). Free some disk space, or move the "
                "file aside, or name another folder in MODAUDIT_CACHE."
            ) from None


def _decoded(stored: str) -> Answer:
    values = json.loads(stored)
    return Answer(**values | {"scores": tuple(values["scores"])})
