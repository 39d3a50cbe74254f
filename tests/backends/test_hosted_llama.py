"""The hosted back end on a real server: llama.cpp's, with SmolLM2-135M."""

import os
import shutil

import pytest

from modaudit.backends import Cuttable, Model, open_backend
from modaudit.errors import InputError

from . import llama_server
from .contract import SMOLLM, Contract, answers, ask

PROGRAM = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")


@pytest.mark.model
@pytest.mark.skipif(not PROGRAM, reason="needs llama.cpp: put llama-server on the PATH or in LLAMA_SERVER")
class TestLlamaServer(Contract):
    @pytest.fixture(scope="class")
    @classmethod
    def backend(cls, tmp_path_factory):
        weights = tmp_path_factory.mktemp("llama") / "model.gguf"
        llama_server.convert(weights)
        with llama_server.serving(PROGRAM, weights) as address, pytest.MonkeyPatch.context() as patch:
            patch.setenv("no_proxy", "*")
            yield open_backend(Model(name=SMOLLM, backend="openai", base_url=address, temperature=0))
        weights.unlink()

    def test_a_long_post_is_too_long_and_a_long_policy_stops_the_run(self, backend):
        (answer,) = answers(backend, [ask("Post: ", Cuttable("a b " * 2000), max_tokens=1)])
        assert answer.status == "too long"
        with pytest.raises(InputError, match="alone exceed its context"):
            answers(backend, [ask("a b " * 2000, Cuttable("Hi"), max_tokens=1)])
