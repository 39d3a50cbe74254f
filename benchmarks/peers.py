"""One peer's leg of the race: `peers.py NAME IN.json OUT.json`, in the environment that holds the peers.

A peer is handed token ids, so it is spared the tokenising that our time includes.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

Scorer = Callable[[list[list[int]]], list[float]]


def lm_eval(name: str, choices: list[int]) -> Scorer:
    from lm_eval.models.huggingface import HFLM

    model = HFLM(name, dtype="float32", device="cpu", batch_size=1)

    def score(prompts: list[list[int]]) -> list[float]:
        # It makes one pass for both choices, since they are single tokens behind the same context.
        requests = [(None, prompt, [choice]) for prompt in prompts for choice in choices]
        found = [value for value, _ in model._loglikelihood_tokens(requests, disable_tqdm=True)]
        return [yes - no for yes, no in zip(found[::2], found[1::2], strict=True)]

    return score


def vllm(name: str, choices: list[int]) -> Scorer:
    os.environ.update(
        VLLM_CPU_KVCACHE_SPACE="2",
        VLLM_CPU_NUM_OF_RESERVED_CPU="0",
        VLLM_HOST_IP="127.0.0.1",
        GLOO_SOCKET_IFNAME="lo",
        VLLM_NO_USAGE_STATS="1",
        VLLM_LOGGING_LEVEL="ERROR",
    )
    from vllm import LLM, SamplingParams

    engine = LLM(name, dtype="float32", enforce_eager=True, enable_prefix_caching=True, max_model_len=2048)
    settings = SamplingParams(temperature=0, max_tokens=1, logprob_token_ids=choices)

    def score(prompts: list[list[int]]) -> list[float]:
        outputs = engine.generate([{"prompt_token_ids": each} for each in prompts], settings, use_tqdm=False)
        steps = [output.outputs[0].logprobs[0] for output in outputs]
        return [step[choices[0]].logprob - step[choices[1]].logprob for step in steps]

    return score


def main(peer: str, source: str, target: str) -> None:
    task = json.loads(Path(source).read_bytes())
    score = {"lm-eval": lm_eval, "vLLM": vllm}[peer](task["model"], task["choices"])
    score([task["prompts"][0][-16:]])  # Warms it up, and leaves nothing of use in a prefix cache.
    seconds, log_odds = [], []
    for prompts in (task["prompts"][:1], task["prompts"][1:]):
        began = time.perf_counter()
        log_odds += score(prompts)
        seconds.append(time.perf_counter() - began)
    Path(target).write_text(json.dumps({"seconds": seconds, "log_odds": log_odds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
