"""Workers that each hold a back end, as one Ray Data pipeline.

Ray Data ends its actors with their data set, and a study asks a model many times. So that the model
is loaded once, the data set is a stream that stays open, fed from a queue.
"""

import logging
import pickle
import queue
import threading
import time
import warnings
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, islice
from typing import Any

import ray
import ray.data
from ray.util.queue import Queue

from modaudit.backends import Answer, Backend, Model, open_backend
from modaudit.backends.cluster.chunks import Chunk
from modaudit.backends.cluster.connection import Connection, connect
from modaudit.backends.cluster.room import Share, worker_share
from modaudit.errors import InputError

_RETRIES = 2
_LOOK_SECONDS, _WARN_SECONDS, _PATIENCE_SECONDS = 5, 300, 900

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, model: Model) -> None:
        self._model, self._workers = model, model.workers or 1
        self._connection = connect()
        self._nodes = self._connection.nodes()
        self.share = worker_share(model, list(self._nodes.values()))
        if self._room < self._workers:
            if self._connection.private:
                del self._connection  # Or the error's traceback would keep the cluster running.
                raise InputError(f"{self._shortage} Lower `workers`, or name a cluster in RAY_ADDRESS.")
            log.warning("%s The rest will start if it grows.", self._shortage)
        # The queue and its reader stay beside the driver, so that no other machine's loss ends the stream.
        here = {"num_cpus": 0, "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}
        self._inbox = Queue(actor_options=here)
        self._outbox: queue.Queue[Any] = queue.Queue()
        self._numbers = count()
        stream = _pipeline(model, self.share, self._inbox, here)
        self._reader = threading.Thread(target=_read, args=(stream, self._outbox), daemon=True)
        self._reader.start()
        weakref.finalize(self, _stop, self._inbox, self._reader, self._connection)

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    def answer(self, chunks: Iterator[Chunk]) -> Iterator[dict[int, Answer]]:
        """Each chunk's answers once, as they come. Few are out at a time, which bounds memory."""
        out: dict[int, bytes] = {}
        while True:
            for chunk in islice(chunks, 2 * self._workers - len(out)):
                number = next(self._numbers)
                out[number] = pickle.dumps((number, chunk))
                self._inbox.put(out[number])
            if not out:
                return
            number, reply = self._next_reply(out)
            if out.pop(number, None):  # Others were sent twice, or belong to a call that was abandoned.
                if isinstance(reply, InputError):
                    raise reply
                yield reply

    def _next_reply(self, out: dict[int, bytes]) -> tuple[int, dict[int, Answer] | InputError]:
        began = warned = time.monotonic()
        while True:
            with suppress(queue.Empty):
                reply = self._outbox.get(timeout=_LOOK_SECONDS)
                break
            before, self._nodes = self._nodes, self._connection.nodes()
            # Ray holds a lost machine's chunks until another takes its place, which may be never.
            for parcel in out.values() if before.keys() - self._nodes.keys() else ():
                self._inbox.put(parcel)
            now = time.monotonic()
            if not self._room and now - began > _PATIENCE_SECONDS:
                raise InputError(f"{self._shortage} It has not grown. Add machines that have those.")
            if now - warned > _WARN_SECONDS:
                warned = now
                log.warning("No worker has answered for %d minutes. See `ray status`.", (now - began) / 60)
        if isinstance(reply, bytes):
            return pickle.loads(reply)
        self._reader.join()
        if isinstance(reply, ray.exceptions.RayActorError | ray.exceptions.OutOfMemoryError):
            raise InputError(
                f"The workers of {self._model.name} keep dying. Check that each has enough memory and the "
                "same release of modaudit, then run again: the answers so far are kept."
            ) from reply
        raise reply

    @property
    def _room(self) -> int:
        return self.share.room(list(self._nodes.values()))

    @property
    def _shortage(self) -> str:
        return (
            f"{self._model.name} asks for {self._workers} workers, each with {self.share}, "
            f"and Ray has room for {self._room}."
        )


class _Worker:
    def __init__(self, model: Model) -> None:
        self._model = model.model_copy(update={"workers": None})

    @cached_property
    def _backend(self) -> Backend:
        return open_backend(self._model)

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        return {"parcel": [self._reply(*pickle.loads(parcel)) for parcel in batch["parcel"]]}

    def _reply(self, number: int, chunk: Chunk) -> bytes:
        try:
            return pickle.dumps((number, chunk.answered_by(self._backend)))
        except InputError as error:  # Raised here, it would end the stream and be wrapped in tracebacks.
            return pickle.dumps((number, error))


def _pipeline(model: Model, share: Share, inbox: Queue, here: dict[str, Any]) -> ray.data.Dataset:
    def feed(_: object) -> Iterator[dict[str, list[bytes]]]:
        while parcel := inbox.get():
            yield {"parcel": [parcel]}

    start = ray.data.from_items([0])
    context = start.context  # This data set's own copy.
    context.target_max_block_size = 1  # Pass each parcel on at once.
    context.execution_no_progress_timeout_s = -1  # The stream is idle between calls.
    context.issue_detectors_config.detectors = []
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # Failures reach the caller as errors.
    with warnings.catch_warnings():
        # Ray has no other way yet to limit retries, and a model that is too large would be tried for ever.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        return start.map_batches(feed, batch_size=None, **here).map_batches(
            _Worker,
            fn_constructor_args=[model],
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(size=model.workers, max_tasks_in_flight_per_actor=1),
            num_cpus=share.cores,
            num_gpus=share.gpus,
            max_task_retries=_RETRIES,
        )


def _read(stream: ray.data.Dataset, outbox: queue.Queue[Any]) -> None:
    try:
        for batch in stream.iter_batches(batch_size=None, prefetch_batches=0):
            for parcel in batch["parcel"]:
                outbox.put(bytes(parcel))
    except Exception as error:
        outbox.put(error)


def _stop(inbox: Queue, reader: threading.Thread, _: Connection) -> None:
    """It is given the connection so that Ray outlives the workers."""
    if ray.is_initialized():
        inbox.shutdown(force=True)  # The feed fails, and Ray Data ends the workers without waiting for them.
        reader.join(30)
