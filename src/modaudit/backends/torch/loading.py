"""Loading weights and tokenizer onto the best device."""

import ctypes
import platform
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from modaudit.backends.model import Model
from modaudit.backends.prompts import PromptEncoder
from modaudit.backends.room import NOT_MISTRALS, context_of
from modaudit.errors import InputError

_AUTO_CLASSES = {
    "causal": "AutoModelForCausalLM",
    "vision": "AutoModelForImageTextToText",
    "seq2seq": "AutoModelForSeq2SeqLM",
    "nli": "AutoModelForSequenceClassification",
    "classifier": "AutoModelForSequenceClassification",
    "embedding": "AutoModel",
    "vision-embedding": "AutoModelForImageTextToText",
}
_MOST_REPACKED = 200_000_000  # Parameters. A second copy of more would cost too much memory.


@dataclass(frozen=True)
class Loaded:
    model: Model
    network: Any
    encoder: PromptEncoder
    processor: Any
    """None unless the model sees images."""
    context: int


def load(model: Model) -> Loaded:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # The one warning that matters is checked below.
    source: dict[str, Any] = {"trust_remote_code": False}
    if not Path(model.name).is_dir():
        source["revision"] = model.revision
    device = _device(model)
    spread = {"device_map": "auto"} if device == "auto" else {}
    try:
        auto_class = getattr(transformers, _AUTO_CLASSES[str(model.kind)])
        network, report = auto_class.from_pretrained(
            model.name, dtype=getattr(torch, model.dtype), output_loading_info=True, **source, **spread
        )
        # A bare encoder's pooler is never used, and many checkpoints leave it out.
        unused = ("pooler.",) if model.kind == "embedding" else ()
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
            raise ValueError(f"its files lack the weights {missing[0]}, which would be random.")
        if model.sees_images:
            processor = _processor(model, source)
            tokenizer = processor.tokenizer
        else:
            processor, tokenizer = (
                None,
                transformers.AutoTokenizer.from_pretrained(model.name, **source, **NOT_MISTRALS),
            )
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"{model.name} could not be loaded as a {model.kind} model: {cause}") from error
    network = (network if spread else network.to(device)).eval().requires_grad_(False)
    _decode_greedily(model, network, tokenizer)
    if device == "cpu" and model.dtype == "float32":
        _use_onednn(network, repack=model.kind == "causal" and network.num_parameters() <= _MOST_REPACKED)
        _keep_freed_memory()
    encoder = PromptEncoder(model, tokenizer, processor)
    return Loaded(model, network, encoder, processor, context_of(model, network.config, tokenizer))


def _processor(model: Model, source: dict[str, Any]) -> Any:
    from transformers.models import idefics3
    from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil

    # Transformers 5.17 takes this class to need torchvision, because one of its docstrings names it.
    idefics3.Idefics3ImageProcessorPil = Idefics3ImageProcessorPil
    options = {} if model.split_images is None else {"do_image_splitting": model.split_images}
    return transformers.AutoProcessor.from_pretrained(model.name, **source, **NOT_MISTRALS, **options)


def _device(model: Model) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if model.device and not present.get(model.device.partition(":")[0], True):
        raise InputError(f"{model.name} asks for {model.device}, which torch cannot find. Remove `device`.")
    return model.device or next(name for name, is_there in present.items() if is_there)


def _decode_greedily(model: Model, network: Any, tokenizer: Any) -> None:
    """Drop the sampling settings and penalties that a model ships with, and keep its special tokens."""
    shipped = getattr(network, "generation_config", None)
    if shipped is None:
        return
    listed = shipped.eos_token_id if isinstance(shipped.eos_token_id, list) else [shipped.eos_token_id]
    endings = sorted({*listed, tokenizer.eos_token_id} - {None})
    network.generation_config = transformers.GenerationConfig(
        do_sample=False,
        repetition_penalty=model.repetition_penalty,
        eos_token_id=endings,
        pad_token_id=endings[0] if tokenizer.pad_token_id is None else tokenizer.pad_token_id,
        decoder_start_token_id=shipped.decoder_start_token_id,
    )


def _use_onednn(network: Any, repack: bool) -> None:
    """torch multiplies float32 matrices with MKL, which leaves much of an AMD processor idle.

    A copy of the weights in oneDNN's own layout saves a little more, and most when generating.
    """
    if torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available():
        for layer in network.modules():
            if type(layer) is torch.nn.Linear:
                weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight) if repack else layer.weight
                layer.forward = partial(_onednn_linear, weight, layer.bias)  # type: ignore[method-assign]


def _onednn_linear(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and then faults its pages in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 512 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)
