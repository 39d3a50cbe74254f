"""The vLLM back end's own logic, on a scripted engine. test_vllm_engine.py has the real one."""

import json
import math
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from modaudit.backends import Model, open_backend, vllm
from modaudit.backends.prompts import PromptEncoder
from modaudit.backends.store import request_key
from modaudit.backends.vllm.engine import Output
from modaudit.errors import InputError
from modaudit.inputs.policy import load_policy
from modaudit.inputs.posts import Post
from modaudit.methods import Setting
from modaudit.methods.ablation import AblationRun
from modaudit.methods.examples import ExamplesRun
from modaudit.methods.instructions import InstructionsRun
from modaudit.study import load_study
from modaudit.study.decisions import bases
from modaudit.study.plan import plan

from . import tiny
from .contract import answers, ask

ENTRY = {"name": "m", "revision": "0" * 40, "kind": "causal", "backend": "vllm"}
THINKS = {"thinking": True, "thinking_budget": 20, "thinking_end": "</think>"}


class Letters:
    """A tokenizer with one token a character."""

    chat_template = "any"
    added_tokens_decoder = {}  # noqa: RUF012

    def __init__(self, opening):
        self.opening = opening

    def __call__(self, texts, **_):
        return {"input_ids": [list(map(ord, text)) for text in texts]}

    def decode(self, tokens):
        return "".join(map(chr, tokens))

    def apply_chat_template(self, chat, add_generation_prompt=False, **_):
        return "".join(f"{message['content']}|" for message in chat) + self.opening * add_generation_prompt


def wrote(text, end):
    return Output(tuple(map(ord, text)), end)


@pytest.fixture
def scripted(monkeypatch):
    def build(respond, opening="", **settings):
        model, calls, pending = Model(**ENTRY | settings), [], []

        def submit(call):
            calls.append(call)
            pending.append(len(calls) - 1)
            return pending[-1]

        def finished():
            number = pending.pop()  # The newest first, so that answers come out of order.
            return {number: respond(calls[number])}

        engine = SimpleNamespace(
            encoder=PromptEncoder(model, Letters(opening)),
            context=200,
            start=lambda: None,
            expanded=lambda tokens, images: tokens,
            submit=submit,
            finished=finished,
            abort=lambda numbers: [pending.remove(number) for number in numbers if number in pending],
            calls=calls,
            pending=pending,
        )
        monkeypatch.setattr(vllm, "Engine", lambda _: engine)
        return open_backend(model)

    return build


def echo(call):
    return Output(call.tokens, "reply")


def test_requests_go_in_prefix_order_and_answers_come_back_in_place(scripted, monkeypatch):
    monkeypatch.setattr(vllm, "_AT_ONCE", 3)
    texts = [(policy, post) for post in "312" for policy in "BA"]
    backend = scripted(echo)
    found = answers(backend, [ask(*parts, max_tokens=50) for parts in texts])
    assert [answer.text for answer in found] == [f"Be brief.|{policy}{post}|" for policy, post in texts]
    assert [call.tokens for call in backend.engine.calls] == sorted(c.tokens for c in backend.engine.calls)


def test_answers_are_handed_on_while_others_run_and_an_abandoned_call_is_aborted(scripted, monkeypatch):
    monkeypatch.setattr(vllm, "_SECONDS_A_BATCH", 0)
    backend = scripted(echo)
    batches = backend.answer([ask(text, max_tokens=50) for text in "abc"])
    assert (len(next(batches)), len(backend.engine.pending)) == (1, 2)
    batches.close()
    assert backend.engine.pending == []


def test_finished_answers_outlive_a_failure(scripted):
    def respond(call):
        if ord("a") in call.tokens:
            raise InputError("stopped")
        return echo(call)

    batches = scripted(respond).answer([ask(text, max_tokens=50) for text in "az"])
    assert list(next(batches)) == [1]
    with pytest.raises(InputError, match="stopped"):
        next(batches)


def test_shares_of_time_add_up_to_the_whole(scripted, monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(vllm, "time", SimpleNamespace(perf_counter=lambda: now.seconds, monotonic=lambda: 0))

    def respond(call):
        now.seconds += 6
        return echo(call)

    found = answers(scripted(respond), [ask(text, max_tokens=50) for text in "abc"])
    assert [answer.seconds for answer in found] == [2 + 3 + 6, 2 + 3, 2]


@pytest.mark.parametrize(("goes_on", "s1"), [(0.25, 0.75 * 0.75), (1.0, 0.75 * 2**-24)])
def test_a_choice_ends_with_whatever_does_not_go_on(scripted, goes_on, s1):
    def respond(call):
        following = {"|": {"S": 0.5}, "S": {"1": 0.3, "2": 0.1, "x": 0.6}, "1": {"0": goes_on}}
        chances = following[chr(call.tokens[-1])]
        return Output((), "length", {ord(token): math.log(chance) for token, chance in chances.items()})

    backend = scripted(respond)
    found = answers(backend, [ask(f"{number:2}", choices=("S1", "S10", "S2")) for number in range(20)])
    for answer in found:
        assert list(map(math.exp, answer.scores)) == pytest.approx([s1, 0.75 * goes_on, 0.25])
    assert [answer.mass for answer in found] == pytest.approx([0.5 * 0.4] * 16 + [None] * 4)
    assert len(backend.engine.calls) == 2 * 20 + 16


@pytest.mark.parametrize("given", [{}, {ord("N"): math.nan}, {ord("N"): -math.inf}])
def test_a_missing_score_is_an_error_and_never_a_number(scripted, given):
    backend = scripted(lambda _: Output((), "length", {ord("Y"): -1.0} | given))
    (answer,) = answers(backend, [ask("?", choices=("Yes", "No"))])
    assert (answer.status, answer.scores) == ("error", ())


@pytest.mark.parametrize(
    ("opening", "settings", "first", "status", "reasoning", "text"),
    [
        ("", {}, wrote("<think>S9?</think>", "stop"), "ok", "S9?", "S0"),
        ("<think>\n", {}, wrote("S9?</think>", "stop"), "ok", "S9?", "S0"),
        ("<think>\n", {}, wrote("S9? Or", "length"), "ok", "S9? Or", "S0"),
        ("<think>\n", {}, wrote("S9", "reply"), "unparsed", "S9", ""),
        ("", {}, wrote("<think>S9", "reply"), "unparsed", "S9", ""),
        ("", {"thinking_start": "<t>"}, wrote("S9", "reply"), "unparsed", "S9", ""),
        ("", {}, wrote("S9", "reply"), "error", "", "m did not reason"),
        ("", {}, wrote("<think>\n</think>", "stop"), "error", "", "m did not reason"),
        ("", {"thinking": None}, wrote("S9", "reply"), "ok", "", "S9"),
        ("<think>", {"thinking_budget": 0}, None, "ok", "", "S0"),
        ("<think>", {"thinking_budget": 99}, wrote("a" * 30, "length"), "truncated", "a" * 30, ""),
        ("<think>", {}, wrote("", "abort"), "error", "", "vLLM did not finish the reply (abort)"),
    ],
)
def test_reasoning_is_kept_apart_and_verified(scripted, opening, settings, first, status, reasoning, text):
    backend = scripted(
        lambda call: first if call.stop else wrote("S0", "reply"), opening, **THINKS | settings
    )
    (answer,) = answers(backend, [ask("?", max_tokens=30, schema="{}")])
    assert (answer.status, answer.reasoning, answer.text.partition(".")[0]) == (status, reasoning, text)
    for call in backend.engine.calls:
        prompt = "".join(map(chr, call.tokens))
        assert (call.schema, prompt.count("</think>")) == (("", 0) if call.stop else ("{}", 1))


@pytest.mark.parametrize("opening", ["", "<think>"])
def test_a_trace_is_opened_once(scripted, opening):
    backend = scripted(lambda _: wrote("a", "reply"), opening, **THINKS, thinking_start="<think>")
    answers(backend, [ask("?", max_tokens=30)])
    assert "".join(map(chr, backend.engine.calls[0].tokens)) == "Be brief.|?|<think>"


def test_no_verdict_is_taken_from_inside_a_trace(scripted):
    with pytest.raises(InputError, match="opens a reasoning trace"):
        answers(scripted(echo, "<think>\n"), [ask("?", max_tokens=50)])
    with pytest.raises(InputError, match="must write its answer"):
        answers(scripted(echo, **THINKS), [ask("?", choices=("Yes", "No"))])
    assert answers(scripted(echo, "<think></think>"), [ask("?", max_tokens=50)])[0].status == "ok"


def test_labels_are_scored_past_the_trace_that_a_template_opens(scripted):
    backend = scripted(lambda _: Output((), "length", {ord("Y"): -1.0, ord("N"): -2.0}), "<think>\n")
    assert answers(backend, [ask("?", choices=("Y", "N"))])[0].status == "ok"
    assert "".join(map(chr, backend.engine.calls[0].tokens)).endswith("?|<think>\n\n</think>\n\n")


def test_no_engine_starts_for_requests_that_cannot_work(scripted):
    backend = scripted(echo)
    backend.engine.start = None
    with pytest.raises(InputError, match="never cut"):
        answers(backend, [ask("Rule. " * 40, max_tokens=5)])


@pytest.mark.parametrize(("settings", "sequences"), [({}, 256), ({"max_num_seqs": 8}, 8)])
def test_an_engine_starts_with_torchs_memory_freed_and_a_bound_on_its_sequences(
    tmp_path, monkeypatch, settings, sequences
):
    events = []

    def fail(**arguments):
        events.append(arguments["max_num_seqs"])
        raise RuntimeError("No GPU.")

    tiny.causal(tmp_path, tiny.chat_template())
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(LLM=fail, __spec__=sys.__spec__))
    monkeypatch.setattr("torch.cuda.empty_cache", lambda: events.append("freed"))
    backend = open_backend(Model(name=str(tmp_path), backend="vllm", **settings))
    with pytest.raises(InputError, match=r"No GPU.*max_num_seqs"):
        answers(backend, [ask("?", max_tokens=5)])
    assert events == ["freed", sequences]


@pytest.mark.parametrize(
    ("kind", "options"), [(InstructionsRun, {}), (AblationRun, {}), (ExamplesRun, {"selections": ["random"]})]
)
def test_only_a_back_end_that_follows_a_schema_has_it_in_its_key(kind, options):
    policy, run = load_policy("social"), kind(models=["m"], answer="json", **options)
    pool = [post for post in load_study("demo").posts("demo") if post.split == "pool"]
    settings = (Setting(Model(**ENTRY | {"backend": name}), policy, pool) for name in ("vllm", "torch"))
    methods = (next(iter(run.conditions(setting).values())) for setting in settings)
    bound, free = (method.requests(Post("1", "Hi"))[0] for method in methods)
    assert json.loads(bound.schema)["properties"]["label"]["enum"] == [label.code for label in policy.labels]
    assert (free.schema, free.messages) == ("", bound.messages)
    assert request_key("m", bound) != request_key("m", free)


def test_the_hardware_is_no_part_of_a_models_identity():
    assert (
        Model(**ENTRY, tensor_parallel=2, gpu_memory=0.5, max_num_seqs=8, eager=True).identity()
        == Model(**ENTRY).identity()
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "cuda"}, "`device` does not apply to a local model on vllm"),
        (
            {"backend": "torch", "tensor_parallel": 2},
            "`tensor_parallel` does not apply to a local model on torch",
        ),
        ({"thinking": True}, "needs `thinking_budget` and `thinking_end`"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Model(**ENTRY | settings)


def test_an_unsupported_kind_and_an_absent_vllm_are_named(monkeypatch):
    with pytest.raises(InputError, match="kind nli, but the back end vllm"):
        Model(**ENTRY | {"kind": "nli"}).pinned()
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(InputError, match="not installed"):
        open_backend(Model(**ENTRY))


SPAWNER = """
import multiprocessing, os, time
from modaudit.backends.vllm.engine import own_processes
print("ran", flush=True)
with own_processes():
    multiprocessing.get_context("spawn").Process(target=time.sleep, args=(100,)).start()
os.kill(os.getpid(), 9)
"""


@pytest.mark.skipif(os.name != "posix", reason="vLLM needs POSIX")
def test_a_spawned_process_neither_reruns_the_script_nor_outlives_it(tmp_path):
    (tmp_path / "script.py").write_text(SPAWNER)
    # The output closes only once the spawned process, which shares it, has ended too.
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, timeout=90)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, b"ran\n")


def test_the_gpu_study_plans_the_replications_posts_without_a_download(shared_data, monkeypatch):
    monkeypatch.setenv("MODAUDIT_DATA", str(shared_data))
    monkeypatch.setattr("modaudit.backends.model._look_up", lambda *_: ("0" * 40, {}))
    study = load_study("gpu")
    jobs = plan(study)
    assert bases(study)
    assert {job.alias for job in jobs} == set(study.models)

    def design(jobs):
        return {(job.dataset, job.run.method, frozenset(post.id for post in job.posts)) for job in jobs}

    assert design(jobs) >= design(job for job in plan(load_study("public")) if job.alias == "smollm3-3b")
