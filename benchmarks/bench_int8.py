"""SmolLM3-3B in int8 against float32: speed, peak memory and likeness of scores, on development posts."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.special import logsumexp

from modaudit.backends.torch import TorchBackend
from modaudit.inputs.posts import sample
from modaudit.study import load_study
from modaudit.study.plan import plan

ALIAS, POSTS_A_LABEL = "smollm3-3b", 20
PROMPTS = {
    "a short policy": ("hatecheck", "full"),
    "examples": ("toxicchat-short", "random"),
    "the 3,200-word policy": ("toxicchat-short", "full"),
}


def leg(dtype: str) -> tuple[dict[str, tuple[float, list[float]]], float]:
    """The seconds and log-odds behind each prompt, and the process's peak memory in GB."""
    study, found = load_study("public"), {}
    jobs = [job for job in plan(study) if job.alias == ALIAS]
    methods = {(job.dataset, name): method for job in jobs for name, method in job.conditions.items()}
    backend = TorchBackend(study.model(ALIAS).model_copy(update={"dtype": dtype, "device": "cpu"}))
    _ = backend.runner
    for prompt, (dataset, condition) in PROMPTS.items():
        spare = [post for post in study.posts(dataset) if post.split == "development"]
        requests = [
            methods[dataset, condition].requests(post)[0]
            for gold in (False, True)
            for post in sample((post for post in spare if post.gold is gold), POSTS_A_LABEL, study.seed)
        ]
        began = time.perf_counter()
        answers = sorted(pair for batch in backend.answer(requests) for pair in batch.items())
        log_odds = [logsumexp(answer.scores[:-1]) - answer.scores[-1] for _, answer in answers]
        found[prompt] = time.perf_counter() - began, log_odds
    return found, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    # A process each, so that each has its own peak memory.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        (rounded, rounded_peak), (exact, exact_peak) = processes.map(leg, ("int8", "float32"))
    print(f"Peak memory, loading included: {rounded_peak:.1f} GB in int8, {exact_peak:.1f} GB in float32")
    for prompt in PROMPTS:
        (fast, ours), (slow, true) = rounded[prompt], exact[prompt]
        changed = np.count_nonzero(np.sign(ours) != np.sign(true))
        print(
            f"Behind {prompt}: {fast:.0f} s against {slow:.0f} s, {slow / fast:.2f} times as fast; log-odds "
            f"correlate at {np.corrcoef(ours, true)[0, 1]:.4f}, and {changed} of {len(true)} decisions change"
        )


if __name__ == "__main__":
    main()
