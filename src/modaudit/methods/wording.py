"""What the two methods share that put several wordings of one policy to a model."""

from pydantic import model_validator

from modaudit.backends import Model
from modaudit.errors import InputError
from modaudit.methods.instructions import AnswerMode, Instructions, Order
from modaudit.methods.interface import Count, Run, require_reader
from modaudit.policy import Policy


class WordingRun(Run):
    """Its prompts are those of `instructions` at the level full, so the two share their answers."""

    answer: AnswerMode = "score"
    order: Order = "post-last"
    max_tokens: Count = 48

    def instructions(self, policy: Policy, model: Model) -> Instructions:
        if model.kind == "nli":
            raise InputError(f"{model.name} is an NLI model, which reads no rules. Choose a language model.")
        require_reader(model)
        form = (self.answer, self.order, self.max_tokens)
        return Instructions(policy, "full", *form, constrained=model.follows_schemas)

    @model_validator(mode="after")
    def _thresholds_need_scores(self) -> "WordingRun":
        if self.answer == "json" and self._sets_threshold:
            raise ValueError(
                "a JSON answer has no score to put a threshold on: remove it or use answer score"
            )
        return self
