"""Sessions, which answer requests from the store where it has them, and differ in what they do otherwise."""

import gc
import logging
import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from tqdm.auto import tqdm

from modaudit.backends import Answer, Backend, Message, Model, Request, open_backend
from modaudit.backends.keys import request_keys
from modaudit.backends.spending import Budget
from modaudit.backends.store import AnswerStore
from modaudit.errors import InputError

Answers = dict[bytes, Answer]
Requests = dict[bytes, Request]
"""Both are by store key."""

NOT_ASKED = Answer("error", "No answer to this request is stored.")
NEVER_ANSWERED = Answer("error", "The run has no answer to this request.")
_GREETING = Request((Message("user", ("Hello.",)),), max_tokens=256)

log = logging.getLogger(__name__)


class ModelChanged(InputError):
    """Two models have answered under one name."""

    def __init__(self, model_name: str, earlier: str, later: str) -> None:
        super().__init__(
            f"Two models have answered under the name {model_name}: {earlier!r}, and then {later!r}. "
            "Have the server run the first again, or run with --fresh to replace the stored answers. "
            f"To keep both, add `revision: {later!r}` to the model's entry in a study."
        )
        self.model_name = model_name


class Session:
    """Asks a model for the answers that the `store` lacks, and stores them. By default it is the user's.

    It holds one model in memory at a time, and stops before it spends more than `max_cost` dollars.
    """

    def __init__(self, store: AnswerStore | None = None, max_cost: float = math.inf) -> None:
        self.store, self.budget = store or AnswerStore(), Budget(max_cost)
        self.served_by: dict[str, str] = {}
        """What its server calls each hosted model, by the model's identity."""
        self._is_reachable: dict[str, bool] = {}
        self._open: dict[Model, Backend] = {}

    def answer(self, model: Model, requests: Sequence[Request], title: str = "") -> list[Answer]:
        """Return one answer for each request, in order. The progress bar stays if it has a `title`."""
        model = model.pinned()
        keys = request_keys(model, requests, self.store)
        answers = self.store.get(set(keys))
        self._require_one_model(model, answers.values())
        if model.retired:
            return [answers.get(key, Answer("error", f"{model.name} is retired.")) for key in keys]
        if self.asks(model) and model.backend == "openai":
            answers = self._still_valid(model, answers)
        missing = {
            key: request
            for key, request in zip(keys, requests, strict=True)
            if key not in answers and (model.sees_images or not request.images)
        }
        if self.asks(model) and model.backend != "openai" and missing:
            self.check(model, list(missing.values()))
            if request_keys(model, requests, self.store) != keys:  # Its chat template was only just fetched.
                return self.answer(model, requests, title)
        answers = answers | self._supply(model, answers, missing, title)
        # Errors are not stored, so if the back end had to give this one, every replay would lack it.
        unseen = Answer("error", f"{model.name} cannot see images.")
        return [answers.get(key, unseen) for key in keys]

    def check(self, model: Model, requests: Sequence[Request]) -> None:
        """Raise InputError for requests that a local model could never answer. No weights load."""
        if check := getattr(self._backend(model), "check", None):
            check(requests)

    def asks(self, model: Model) -> bool:
        """Return whether the model may be asked. If not, all its answers must come from the store."""
        return True

    def unload(self) -> None:
        """Free the memory of the model that was used last."""
        if self._open:
            self._open.clear()
            gc.collect()

    def _supply(self, model: Model, stored: Answers, missing: Requests, title: str) -> Answers:
        """Return an answer to each missing request. Sessions differ in this alone."""
        if not missing:
            return {}
        price = None if model.backend == "openai" else model.price  # A hosted model pays for each try itself.
        if price:
            self.budget.require()
        keys, answers = list(missing), Answers()
        bar = tqdm(None, title or model.name, len(keys), leave=bool(title), unit=" requests", smoothing=0.1)
        with bar, self.store.keeping(model.name) as keep:
            for batch in self._backend(model).answer(list(missing.values())):
                self._received(model, batch.values())
                keep(by_key := {keys[at]: answer for at, answer in batch.items()})
                answers |= by_key
                bar.update(len(batch))
                if price:
                    for answer in batch.values():
                        self.budget.pay(
                            price.cost(answer.prompt_tokens, answer.output_tokens, answer.seconds)
                        )
                    if len(answers) < len(keys):
                        self.budget.require()
        # Another process may have stored its answer first, and all must report the same one.
        answers |= self.store.get(missing)
        self._require_one_model(model, answers.values())
        return answers

    def _backend(self, model: Model) -> Backend:
        if model not in self._open:
            self.unload()
            self._open[model] = open_backend(model, self.budget)
        return self._open[model]

    def _still_valid(self, model: Model, stored: Answers) -> Answers:
        """Drop the stored answers that a hosted model should give again, if its server can be asked.

        A store key cannot cover the state of a server. So once a session, it is greeted, which also shows
        which model it now runs.
        """
        identity, outdated = model.identity(), {key for key in stored if _is_provisional(stored[key])}
        if identity not in self._is_reachable and (outdated or identity in self.served_by):
            self._is_reachable[identity], replies = False, []
            with suppress(InputError):
                replies = [batch[0] for batch in self._backend(model).answer([_GREETING])]
            self._received(model, replies)
            if not self._is_reachable[identity]:
                log.warning("%s cannot be asked now, so its stored answers are replayed.", model.name)
        if not self._is_reachable.get(identity):
            return stored
        self.store.drop(outdated)
        return {key: answer for key, answer in stored.items() if key not in outdated}

    def _received(self, model: Model, answers: Iterable[Answer]) -> None:
        given = [answer for answer in answers if answer.status != "error"]
        if given and model.backend == "openai":
            self._is_reachable[model.identity()] = True
            self._require_one_model(model, given)

    def _require_one_model(self, model: Model, answers: Iterable[Answer]) -> None:
        for name in dict.fromkeys(answer.served_by for answer in answers if answer.served_by):
            if name != (first := self.served_by.setdefault(model.identity(), name)):
                raise ModelChanged(model.name, first, name)


class DryRun(Session):
    """Asks no model. A request that the store lacks gets the answer `absent`."""

    def __init__(self, store: AnswerStore | None = None, absent: Answer = NOT_ASKED) -> None:
        super().__init__(store)
        self._absent = absent

    def asks(self, model: Model) -> bool:
        return False

    def _supply(self, model: Model, stored: Answers, missing: Requests, title: str) -> Answers:
        return dict.fromkeys(missing, self._absent)


class Replay(Session):
    """Asks only the models whose names are in `live`. A missing answer of any other stops the run."""

    def __init__(self, store: AnswerStore, live: Collection[str] = (), max_cost: float = math.inf) -> None:
        super().__init__(store, max_cost)
        self._live = live

    def asks(self, model: Model) -> bool:
        return model.name in self._live

    def _supply(self, model: Model, stored: Answers, missing: Requests, title: str) -> Answers:
        if missing and not self.asks(model):
            raise InputError(
                f"The study's file of answers lacks {len(missing):,} of those that {model.name} must give. "
                "Run with --fresh (FRESH=1), or remove `answers` from the study to compute what is missing."
            )
        return super()._supply(model, stored, missing, title)


def _is_provisional(answer: Answer) -> bool:
    """A server's context can be raised, and a stored answer that is empty may stand for an outage."""
    is_empty = not (answer.text + answer.reasoning).strip()
    return answer.status == "too long" or (answer.status in ("refused", "unparsed") and is_empty)
