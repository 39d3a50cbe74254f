"""Answers to requests: from the store where it has them, and from the model where it does not."""

import gc
from collections.abc import Sequence

from tqdm.auto import tqdm

from modaudit.backends import Answer, Backend, Model, Request, open_backend
from modaudit.store import AnswerStore, request_key

_open: dict[Model, Backend] = {}


def answer_all(model: Model, requests: Sequence[Request], title: str = "") -> list[Answer]:
    """One answer a request, in order. The model is loaded only if an answer is missing."""
    model, store = model.pinned(), AnswerStore()
    identity = model.identity()
    keys = [request_key(identity, request) for request in requests]
    answers = store.get(set(keys))
    missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in answers}
    if missing:
        backend, missing_keys = _backend(model), list(missing)
        with tqdm(total=len(missing), desc=title or model.name, unit=" requests", smoothing=0.1) as progress:
            for batch in backend.answer(list(missing.values())):
                fresh = {missing_keys[at]: answer for at, answer in batch.items()}
                store.put(model.name, fresh)
                # Another process may have stored its answer first, and all must report the same one.
                answers |= fresh | store.get(fresh)
                progress.update(len(batch))
    return [answers[key] for key in keys]


def unload() -> None:
    """Free the memory of the model that was used last."""
    _open.clear()
    gc.collect()


def _backend(model: Model) -> Backend:
    if model not in _open:
        unload()
        _open[model] = open_backend(model)
    return _open[model]
