"""How much of a local model's context a prompt leaves. It loads the tokenizer, and no weights."""

from pathlib import Path
from typing import Any

from modaudit.backends.interface import Request
from modaudit.backends.model import Model
from modaudit.backends.prompts import PromptEncoder
from modaudit.errors import InputError

# vLLM brings Mistral's own tokenizer along, which Transformers would prefer. It has no chat template.
NOT_MISTRALS = {"mistral_format": False}


def context_of(model: Model, config: Any, tokenizer: Any) -> int:
    """How many tokens the model reads, on any local back end."""
    positions = getattr(config.get_text_config(), "max_position_embeddings", None)
    # A decoder's tokenizer often understates its context; an encoder's knows of reserved positions.
    is_decoder = model.kind == "causal" or model.sees_images
    limits = (model.context, positions, None if positions and is_decoder else tokenizer.model_max_length)
    return int(min(limit for limit in limits if limit))


class Ruler:
    def __init__(self, model: Model) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        source: dict[str, Any] = {"trust_remote_code": False}
        if not Path(model.name).is_dir():
            source["revision"] = model.revision
        try:
            config = transformers.AutoConfig.from_pretrained(model.name, **source)
            tokenizer = transformers.AutoTokenizer.from_pretrained(model.name, **source, **NOT_MISTRALS)
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(f"{model.name} could not be loaded as a {model.kind} model: {cause}") from error
        self.context = context_of(model, config, tokenizer)
        self.encoder = PromptEncoder(model, tokenizer)

    def tokens(self, text: str) -> int:
        return len(self.encoder.tokenize(self.encoder.as_text(text)))

    def left_by(self, request: Request) -> int:
        reply = max(map(self.tokens, request.choices), default=request.max_tokens)
        return self.context - len(self.encoder.encode(request)) - reply
