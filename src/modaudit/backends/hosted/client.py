"""One request to a server: paid for, tried again while that may help, and sent in the server's dialect."""

import random
import time
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import Any

import httpx
import openai

from modaudit.backends.hosted.failures import Failure
from modaudit.backends.hosted.wire import Reply, chat_message, read_reply
from modaudit.backends.interface import Answer, Request
from modaudit.backends.model import OPENAI_ADDRESS, Model, Price
from modaudit.backends.spending import budget, most_prompt_tokens
from modaudit.errors import InputError

_TRIES, _TRIES_TO_CONNECT = 8, 3
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 120
_LIMITS = ("max_tokens", "max_completion_tokens")
_MOST_LISTED, _FEWEST_LISTED = 20, 5
_UNREACHABLE = "no connection"
# vLLM needs these to go on with a reply that was begun for the model.
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
WRITE_INSTEAD = "Use `answer: json` or, for criteria and annotators, `answer: text`"


class Cancelled(Exception):
    """Another request has stopped the run."""


class Client:
    def __init__(self, model: Model) -> None:
        self.model, self.cancelled = model, Event()
        self._key = model.api_key().strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise self.stop("its key has characters that no key has", "Set the key's variable again")
        address = model.base_url or OPENAI_ADDRESS
        # The client's own retries would repeat a spent quota, and cut short a wait of over a minute.
        self._openai = openai.OpenAI(api_key=self._key, base_url=address, max_retries=0)
        # OpenAI's newer models reject `max_tokens`. Ollama ignores its successor without a word.
        self._limit = _LIMITS[model.base_url is None]
        self._listed = _MOST_LISTED
        self._paused_until = 0.0
        self._has_connected = False

    def without_key(self, text: str) -> str:
        """Use it before the text is cut or quoted, after which the key would not be found."""
        return text.replace(self._key, "[key]") if len(self._key) > len("none") else text

    def stop(self, cause: str, remedy: str) -> InputError:
        return InputError(
            f"{self.model.name} cannot be asked: {self.without_key(cause)}. {remedy}, "
            "and run again: the answers so far are stored."
        )

    def complete(self, request: Request) -> Reply | Failure:
        """Up to `max_tokens`, with log-probabilities if there are choices.

        Raises InputError where no other request would fare better.
        """
        messages = [chat_message(message, self.model.max_pixels) for message in request.messages]
        limits, tries = [self._limit, *(name for name in _LIMITS if name != self._limit)], 0
        while True:
            listed = self._listed
            outcome = self._send(request, self._arguments(request, messages, limits[0], listed))
            if _disregards_limit(outcome, limits[0], request.max_tokens):
                limits.pop(0)
                if not limits:
                    raise self.stop(f"it obeys neither {' nor '.join(_LIMITS)}", "Use another server")
                self._limit = limits[0]
            elif isinstance(outcome, Reply):
                return outcome
            elif outcome.is_refusal or outcome.is_too_long:
                return Reply(Answer("refused" if outcome.is_refusal else "too long"))
            elif listed > _FEWEST_LISTED and request.choices and _wants_fewer_listed(outcome):
                self._listed = _FEWEST_LISTED
            else:
                tries += 1
                self._stop_if_final(outcome, request, tries)
                if not outcome.may_pass or tries == _TRIES:
                    return outcome
                self._back_off(outcome, tries)

    def _arguments(self, request: Request, messages: object, limit: str, listed: int) -> dict[str, Any]:
        arguments = {"model": self.model.name, "messages": messages, limit: request.max_tokens}
        if self.model.temperature is not None:
            arguments["temperature"] = self.model.temperature
        if request.choices:
            arguments |= {"logprobs": True, "top_logprobs": listed}
            if request.messages[-1].role == "assistant":
                arguments["extra_body"] = _CONTINUE
        return arguments

    def _send(self, request: Request, arguments: dict[str, Any]) -> Reply | Failure:
        while (pause := self._paused_until - time.monotonic()) > 0:
            self._sleep(pause)
        price = self.model.price or Price()
        most = price.cost(most_prompt_tokens(request), request.max_tokens, 0)
        with budget.holding(most):
            self._sleep(0)
            began = time.perf_counter()
            outcome = self._post(arguments)
            seconds = time.perf_counter() - began
            budget.pay(_bill(outcome, price, most) + price.cost(0, 0, seconds))
        if isinstance(outcome, Failure):
            return outcome
        return replace(outcome, answer=replace(outcome.answer, seconds=seconds))

    def _post(self, arguments: dict[str, Any]) -> Reply | Failure:
        try:
            response = self._openai.chat.completions.with_raw_response.create(**arguments).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            was_sent = not isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
            return Failure(0, "no reply" if was_sent else _UNREACHABLE)
        self._has_connected = True
        with suppress(ValueError):
            if response.is_success and (reply := read_reply(response.json())):
                return reply
        return Failure.of(response)

    def _stop_if_final(self, failure: Failure, request: Request, tries: int) -> None:
        if failure.is_quota:
            cause, remedy = "its quota is spent", "Add credit or wait for the quota to renew"
        elif request.choices and failure.rejects("logprobs"):
            cause, remedy = "it gives no log-probabilities", WRITE_INSTEAD
        elif self.model.temperature is not None and failure.rejects("temperature"):
            # Dropping it unasked would store answers under a setting that they were not made with.
            cause, remedy = "it rejects the temperature", "Remove `temperature` from its entry"
        elif failure.is_bad_key:
            cause, remedy = "the key was turned down", "Check the key and its permissions"
        elif failure.status == 404:
            cause, remedy = "the server does not know it", "Check `name` and `base_url`"
        elif failure.cause == _UNREACHABLE and tries >= (
            _TRIES if self._has_connected else _TRIES_TO_CONNECT
        ):
            cause, remedy = "its server cannot be reached", "Check `base_url` and the network"
        elif failure.may_pass and (failure.wait or 0) > _LONGEST_WAIT:
            cause, remedy = f"the server asks for a pause of {failure.wait:,.0f} seconds", "Wait that long"
        else:
            return
        raise self.stop(f"{cause} ({failure.cause})", remedy)

    def _back_off(self, failure: Failure, tries: int) -> None:
        seconds = failure.wait or _FIRST_WAIT * 2 ** (tries - 1) * random.uniform(0.75, 1)
        if failure.status == 429:  # A rate limit holds for all requests.
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        self._sleep(seconds)

    def _sleep(self, seconds: float) -> None:
        if self.cancelled.wait(seconds):
            raise Cancelled


def _disregards_limit(outcome: Reply | Failure, name: str, tokens: int) -> bool:
    if isinstance(outcome, Failure):
        return outcome.rejects(name)
    return outcome.shown_tokens > tokens + 1  # Some servers count the end token beyond the limit.


def _wants_fewer_listed(failure: Failure) -> bool:
    return failure.status in (400, 422) and "top_logprobs" in failure.details


def _bill(outcome: Reply | Failure, price: Price, most: float) -> float:
    """An error costs nothing. Work that may have been done, but was not counted, costs the most it can."""
    if isinstance(outcome, Failure):
        return most if outcome.status < 300 and outcome.cause != _UNREACHABLE else 0
    answer = outcome.answer
    return price.cost(answer.prompt_tokens, answer.output_tokens, 0) if answer.prompt_tokens else most
