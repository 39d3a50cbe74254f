"""What a worker reserves, and how many workers a cluster has room for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modaudit.backends.model import Model

Nodes = Sequence[Mapping[str, float]]
"""Each machine's resources, as Ray names them."""

_MOST_CORES = 8  # So that a few workers do not take the whole of a shared cluster.


class Share(NamedTuple):
    cores: int
    gpus: int

    def room(self, nodes: Nodes) -> int:
        """A worker cannot span machines."""
        needs = {"CPU": self.cores, "GPU": self.gpus}
        return sum(min(int(node.get(name, 0) // n) for name, n in needs.items() if n) for node in nodes)

    def __str__(self) -> str:
        return f"{self.cores} CPU" + (f" and {self.gpus} GPU on one machine" if self.gpus else "")


def worker_share(model: Model, nodes: Nodes) -> Share:
    """GPUs if the model would use them, and as many cores as leave room for all its workers."""
    needs_gpu = model.device == "cuda" or model.backend == "vllm"
    takes_gpu = model.device in (None, "auto") and any(node.get("GPU") for node in nodes)
    gpus = (model.tensor_parallel or 1) if needs_gpu or takes_gpu else 0
    shares = (Share(cores, gpus) for cores in range(_MOST_CORES, 0, -1))
    return next((share for share in shares if share.room(nodes) >= (model.workers or 1)), Share(1, gpus))
