"""The hosted back end's faults, from a scripted server on the loopback address."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from pydantic import ValidationError

from modaudit.backends import Cuttable, Message, Model, Request, open_backend
from modaudit.errors import InputError
from modaudit.images import Image
from modaudit.inference import answer_all
from modaudit.paths import DATA

KEY = "sk-not-a-real-key"


def completion(content="fine", reason="stop", **message):
    choice = {"finish_reason": reason, "message": {"content": content, **message}}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}


def failure(status, code=None):
    return status, {"error": {"code": code, "message": f"Your key is {KEY}"}}


def ask(*parts):
    return Request((Message("user", parts),), max_tokens=9)


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.received.append((self.headers["Authorization"], body))
            status, reply = self.server.script(body["messages"][0]["content"])
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.script = [], lambda _: completion()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        server.model = Model(name="m", backend="openai", base_url=address, key_variable="TEST_KEY")
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_request_carries_its_text_images_and_key(server):
    image = Image.open(min((DATA / "demo" / "images").iterdir()))
    (answer,) = answer_all(server.model, [ask("Policy. ", "Post:", image, Cuttable("Hi"))])
    assert (answer.status, answer.text, answer.prompt_tokens, answer.output_tokens) == ("ok", "fine", 7, 2)
    ((authorisation, body),) = server.received
    before, picture, after = body["messages"][0]["content"]
    assert (before["text"], after["text"], body["max_completion_tokens"]) == ("Policy. Post:", "Hi", 9)
    assert picture["image_url"]["url"].startswith("data:image/png;base64,")
    assert authorisation == f"Bearer {KEY}"
    assert "temperature" not in body


@pytest.mark.parametrize(
    ("reply", "status", "tries"),
    [
        (completion(None, refusal="No."), "refused", 1),
        (completion("", "content_filter: PROHIBITED_CONTENT"), "refused", 1),
        ((200, {"choices": [{"finish_reason": "stop"}]}), "refused", 1),
        ((200, {"choices": []}), "refused", 1),
        (failure(400, "invalid_prompt"), "refused", 1),
        (failure(400, "context_length_exceeded"), "too long", 1),
        (completion('{"label', "length"), "truncated", 1),
        (completion([{"type": "text", "text": "fine"}]), "ok", 1),
        (failure(200, 502), "error", 1),
        (completion("", "error"), "error", 1),
        (failure(429), "error", 4),
        (failure(500), "error", 4),
    ],
)
def test_each_kind_of_reply_gets_its_status(server, reply, status, tries):
    server.script = lambda _: reply
    (answer,) = answer_all(server.model, [ask("a")])
    assert (answer.status, len(server.received)) == (status, tries)
    assert KEY not in answer.text


@pytest.mark.parametrize("reply", [failure(401), failure(429, "insufficient_quota")])
def test_a_final_failure_stops_the_run_and_nothing_is_asked_twice(server, reply):
    requests = [ask(str(number)) for number in range(40)]
    server.script = lambda text: completion(text) if int(text) < 10 else reply
    with pytest.raises(InputError, match="answers so far are stored") as raised:
        answer_all(server.model, requests)
    assert KEY not in str(raised.value)
    assert len({body["messages"][0]["content"] for _, body in server.received}) <= 18
    server.received, server.script = [], completion
    assert [answer.text for answer in answer_all(server.model, requests)] == list(map(str, range(40)))
    assert len(server.received) == 30


def test_openais_key_goes_nowhere_else_unasked(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    answer_all(server.model.model_copy(update={"key_variable": None}), [ask("a")])
    assert KEY not in server.received[0][0]


def test_what_cannot_work_is_refused_before_any_request(server):
    with pytest.raises(InputError, match="environment variable UNSET_KEY"):
        open_backend(server.model.model_copy(update={"key_variable": "UNSET_KEY"}))
    with pytest.raises(InputError, match="answer: json"):
        answer_all(server.model, [Request((Message("user", ("a",)),), choices=("Yes", "No"))])
    with pytest.raises(ValidationError, match="does not apply"):
        Model(name="m", temperature=1)
    assert not server.received
