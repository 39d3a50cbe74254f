"""Answers that travel with a study, so that its report can be rebuilt without a model.

The file is gzipped JSON Lines: a line with the format's version, then one stored answer a line.
"""

import gzip
import json
import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from modaudit.backends.inference import ModelChanged, Replay, Session
from modaudit.backends.store import FILE_NAME, AnswerStore, Row, is_answer
from modaudit.errors import InputError
from modaudit.files.paths import cache_folder, shipped_or_own
from modaudit.files.writing import replacing

if TYPE_CHECKING:
    from modaudit.study.config import Study

FORMAT_VERSION = 1
SUFFIX = ".jsonl.gz"
_VERSION_KEY = "modaudit_answers"


def write_answers(rows: Iterable[Row], path: Path) -> None:
    """Write stored answers to a file of answers. The same rows always give the same bytes."""
    lines = (
        {"key": row.key.hex(), "model": row.model, "answer": json.loads(row.answer)}
        for row in sorted(rows, key=lambda row: (row.model, row.key))
    )
    with replacing(path) as scratch, scratch.open("wb") as raw, gzip.GzipFile("", "wb", 9, raw, 0) as file:
        file.write(json.dumps({_VERSION_KEY: FORMAT_VERSION}).encode() + b"\n")
        file.writelines(json.dumps(line, separators=(",", ":")).encode() + b"\n" for line in lines)


def read_answers(path: Path) -> Iterator[Row]:
    """Yield the rows of a file of answers."""
    if not path.is_file():
        raise InputError(f"{path}: no such file of answers. Mend or remove `answers` in the study.")
    try:
        with gzip.open(path) as file:
            version = json.loads(file.readline())[_VERSION_KEY]
            for line in map(json.loads, file) if version <= FORMAT_VERSION else ():
                row = Row(bytes.fromhex(line["key"]), line["model"], json.dumps(line["answer"]))
                if not is_answer(row.answer):
                    raise ValueError
                yield row
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged, or is not a file of answers. Fetch it again, or run with --fresh."
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has the newer answers format {version}. Upgrade modaudit.")


def shipped_answers(study: "Study") -> Iterator[Row]:
    """Yield the rows of the file that the study names under `answers`."""
    return read_answers(shipped_or_own(str(study.answers), "answers", SUFFIX, study.folder))


@contextmanager
def scratch_store(rows: Iterable[Row] = ()) -> Iterator[AnswerStore]:
    """Yield a store that starts with these rows, and is deleted when the block ends."""
    with TemporaryDirectory() as scratch:
        store = AnswerStore(Path(scratch) / FILE_NAME)
        store.add(rows)
        yield store


@contextmanager
def asking_anew() -> Iterator[Session]:
    """Yield a session that uses no stored answer. However the block ends, its answers replace the user's."""
    own = AnswerStore()
    with scratch_store() as scratch:
        try:
            yield Session(scratch)
        finally:
            own.overwrite(scratch.rows())


@contextmanager
def _replaying(study: "Study", max_cost: float) -> Iterator[Session]:
    """The live models' answers come from the user's store and go back to it, however the block ends."""
    live = {study.model(alias).name for alias in study.live}
    with scratch_store(row for row in shipped_answers(study) if row.model not in live) as store:
        for name in live:
            store.add(AnswerStore().rows(name))
        try:
            yield Replay(store, live, max_cost)
        finally:
            for name in live:
                AnswerStore().add(store.rows(name))


@contextmanager
def answers_for(
    study: "Study", fresh: bool = False, keep_in: Path | None = None, max_cost: float = math.inf
) -> Iterator["Study"]:
    """Yield the study with a run's session: on its models alone, its file, or the user's store.

    A fresh run's store outlives an interruption. Once the run is over, its answers go to `keep_in`, and
    replace those in the user's store.
    """
    if fresh:
        store = AnswerStore(cache_folder() / "fresh" / f"{study.name}.sqlite")
        try:
            yield study.using(Session(store, max_cost))
        except ModelChanged as change:  # Otherwise every later fresh run would resume, and stop here.
            store.drop(row.key for row in store.rows(change.model_name))
            raise
        if keep_in:
            write_answers(store.rows(), keep_in / f"answers{SUFFIX}")
            AnswerStore().overwrite(store.rows())
            store.path.unlink()
    elif study.answers:
        with _replaying(study, max_cost) as session:
            yield study.using(session)
    else:
        yield study.using(Session(max_cost=max_cost))
