"""Commit the answers of a fresh run of `public`, and keep those from which its released file replays."""

from collections.abc import Iterable

from publish import ROOT

from modaudit.backends.store import Row
from modaudit.study import load_study
from modaudit.study.answer_files import answers_for, read_answers, shipped_answers, write_answers
from modaudit.study.dry_run import forecast

RELEASED = ROOT / "tests" / "release" / "stored" / "studies" / "public.yaml"


def renewed(fresh: Iterable[Row]) -> list[Row]:
    study = load_study(RELEASED)
    with answers_for(study, fresh=False):
        asked = {key for work in forecast(study) for key, _ in work.seen}
    kept = [row for row in shipped_answers(study) if row.key in asked]
    return [*kept, *(row for row in fresh if row.key not in asked)]


if __name__ == "__main__":
    rows = renewed(read_answers(ROOT / "build" / "public" / "answers.jsonl.gz"))
    write_answers(rows, ROOT / "data" / "answers" / "public.jsonl.gz")
