"""Models behind an OpenAI-compatible API. They write their answers; choices are not scored."""

import base64
import io
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import openai

from modaudit.backends.interface import Answer, Message, Request, Status
from modaudit.backends.model import Model
from modaudit.errors import InputError
from modaudit.images import Image

_AT_ONCE = 8
_RETRIES = 3
_OPENAI = "https://api.openai.com/v1"
_REJECTIONS: dict[str, Status] = {
    "invalid_prompt": "refused",
    "content_policy_violation": "refused",
    "content_filter": "refused",
    "context_length_exceeded": "too long",
}


class HostedBackend:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._client = openai.OpenAI(
            api_key=model.api_key(), base_url=model.base_url or _OPENAI, max_retries=_RETRIES
        )

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        if any(request.choices or request.template_arguments for request in requests):
            raise InputError(
                f"{self._model.name} is hosted, so it can only write its answer to our own prompts. "
                "Use `answer: json` or, for criteria and annotators, `answer: text`."
            )
        waiting, stop = enumerate(requests), None
        running: dict[Future[Answer], int] = {}
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            while True:
                for at, request in islice(waiting, 0 if stop else _AT_ONCE - len(running)):
                    running[threads.submit(self._ask, request)] = at
                if not running:
                    break
                # After a stop, the requests under way are still awaited: they have been paid for.
                done = {future: running.pop(future) for future in wait(running, None, FIRST_COMPLETED).done}
                stop = stop or next(filter(None, (future.exception() for future in done)), None)
                yield {at: future.result() for future, at in done.items() if not future.exception()}
        if stop:
            raise stop

    def _ask(self, request: Request) -> Answer:
        began = time.perf_counter()
        try:
            reply = self._client.chat.completions.create(
                model=self._model.name,
                messages=[_message(message, self._model.max_pixels) for message in request.messages],
                max_completion_tokens=request.max_tokens,
                temperature=openai.omit if self._model.temperature is None else self._model.temperature,
            )
            answer = _answer(reply)
        except openai.APIError as error:
            answer = self._failure(error)
        return replace(answer, seconds=time.perf_counter() - began)

    def _failure(self, error: openai.APIError) -> Answer:
        """The server's own message is left out, since it may quote the key or the post."""
        cause = f"{type(error).__name__}, {error.code}" if error.code else type(error).__name__
        if error.code in _REJECTIONS:
            return Answer(_REJECTIONS[str(error.code)])
        is_final = error.code == "insufficient_quota" or getattr(error, "status_code", 0) in (401, 403, 404)
        if is_final or type(error) is openai.APIConnectionError:
            raise InputError(
                f"{self._model.name} cannot be asked ({cause}). Check its name, address, key and quota, "
                "and run again: the answers so far are stored."
            ) from None
        return Answer("error", f"The request to {self._model.name} failed ({cause}).")


def _message(message: Message, max_pixels: int | None) -> Any:
    content: list[dict[str, Any]] = []
    for is_image, parts in groupby(message.parts, key=lambda part: isinstance(part, Image)):
        if is_image:
            content += [_picture(part, max_pixels) for part in parts if isinstance(part, Image)]
        elif text := "".join(str(getattr(part, "text", part)) for part in parts):
            content.append({"type": "text", "text": text})
    is_plain = [item["type"] for item in content] == ["text"]
    return {"role": message.role, "content": content[0]["text"] if is_plain else content}


def _picture(image: Image, max_pixels: int | None) -> dict[str, Any]:
    png = io.BytesIO()
    image.pixels(max_pixels).save(png, "PNG")
    address = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": address}}


def _answer(reply: Any) -> Answer:
    """Providers signal a block by its reason, by a refusal, or by sending no message at all."""
    if not hasattr(reply, "choices"):
        return Answer("error", "The server's reply is no chat completion. Check `base_url`.")
    choice = reply.choices[0] if reply.choices else None
    message, reason = choice and choice.message, (choice and choice.finish_reason) or ""
    if getattr(reply, "error", None) or reason == "error":  # Gateways report some failures with status 200.
        return Answer("error", "The server reported a failure of its own.")
    content = (message and (message.content or message.refusal)) or ""
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    status: Status = "truncated" if reason == "length" else "ok"
    if reason.startswith("content_filter") or (message.refusal if message else status == "ok"):
        status = "refused"
    read, written = (getattr(reply.usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens"))
    return Answer(status, text, prompt_tokens=read, output_tokens=written)
