"""A million scored posts, from the draw of a sheet to the estimates."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

POSTS, UNSAFE = 1_000_000, 0.024


def timed(arguments: str, folder: Path) -> str:
    began, before = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, "-m", "modaudit", *arguments.split()]
    environment = os.environ | {"MODAUDIT_CACHE": str(folder)}
    output = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE).stdout
    wall, processor = time.perf_counter() - began, sum(os.times()[2:4]) - before
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )
    print(f"{arguments}: {wall:.1f} s, with {processor:.1f} s of processor time; peak so far {peak:.2f} GB")
    return output.decode()


def main() -> None:
    rng = np.random.default_rng(0)
    gold = pd.Series(rng.random(POSTS) < UNSAFE, [f"post-{number}" for number in rng.permutation(POSTS)])
    scores = expit(3 * (rng.normal(size=POSTS) + 3 * gold) - 7.5)
    print(f"{POSTS:,} posts, {gold.mean():.2%} unsafe. Both commands should take a minute and 2 GB.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        scores.rename("score").to_csv(folder / "log.csv", index_label="id")
        timed("sample log.csv --budget 1000 --out sheet.csv", folder)
        sheet = pd.read_csv(folder / "sheet.csv")
        sheet.assign(label=sheet.id.map(gold)).to_csv(folder / "sheet.csv", index=False)
        found = json.loads(timed("score log.csv --labels sheet.csv --json", folder))[0]
        print("{metric}: {estimate:.2%} ({low:.2%} to {high:.2%})".format_map(found))


if __name__ == "__main__":
    main()
