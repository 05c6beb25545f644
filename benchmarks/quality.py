"""Score generators against true rows that they never saw. Scores are means over the draws; CPU times, medians.

python benchmarks/quality.py --problems tuning smooth --generators plomdist jitter --draws 5
"""

import argparse
import json
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import numpy as np
import pandas as pd
import public_tables
from generators import GENERATORS
from scores import SAMPLES, UNSEEN, Judge, judge_of
from simulators import PROBLEMS

TABLES = public_tables.TABLES if public_tables.FOLDER.is_dir() else []
EVERYTHING = {table.name: table for table in TABLES} | PROBLEMS
KEY = ["problem", "generator", "rows", "draw"]
SCORES = ["residual", "field error", "gaps", "auc", "impossible", "thickness"]
TIMES = ["fit s", "sample s"]
GROUPS = {
    "simulator": lambda problem: problem.kind == "simulator",
    "shape": lambda problem: problem.kind == "shape",
    "table": lambda problem: problem.kind == "table",
    "smooth": lambda problem: getattr(problem, "smooth", False),
    "tuning": lambda problem: not problem.held_back,
    "held-back": lambda problem: problem.held_back,
    "all": lambda problem: True,
}


def choose_problems(words):
    """The problems named, or all if none is; of those, the ones that are in every group named."""
    named = [EVERYTHING[word] for word in words if word not in GROUPS] or EVERYTHING.values()
    return [problem for problem in named if all(GROUPS[word](problem) for word in words if word in GROUPS)]


def score(problem_name, generator_name, count, draw):
    """The scores and the CPU times of one generator on one training set."""
    problem, generator, rng = EVERYTHING[problem_name], GENERATORS[generator_name], np.random.default_rng(draw)
    if problem.kind == "table":
        rows, unseen = problem.split(count, rng)
        judge, wanted = Judge(unseen), UNSEEN
        judge.never_negative &= (rows >= 0).all(axis=0)
    else:
        rows, judge, wanted = problem.draw(count, rng), judge_of(problem), SAMPLES
    start = time.process_time()
    sample = generator(rows, problem, draw)
    fitted = time.process_time()
    samples = sample(wanted)
    return {"fit s": fitted - start, "sample s": time.process_time() - fitted, **judge(samples, draw)}


def import_from(checkout):
    sys.path.insert(0, str(checkout))


def run(problems, options, other_checkout):
    """A record for each problem, generator and draw. Those that the file of results holds are not made again."""
    lines = options.results.read_text().splitlines() if options.results and options.results.exists() else []
    known = {tuple(record[part] for part in KEY): record for record in map(json.loads, lines)}
    for problem in problems:
        count = options.rows or problem.training_rows
        for name in options.generators:
            for draw in range(options.draws):
                key = (problem.name, name, count, draw)
                if key not in known and not options.no_run:
                    try:
                        found = other_checkout.submit(score, *key).result() if name == "checkout" else score(*key)
                    except Exception as error:  # a generator's failure is a result too
                        print(f"{name} failed on {problem.name}, draw {draw}: {error!r}", file=sys.stderr)
                        continue
                    known[key] = dict(zip(KEY, key, strict=True)) | found
                    if options.results:
                        with options.results.open("a") as file:
                            print(json.dumps(known[key]), file=file)
                if key in known:
                    yield {"kind": problem.kind, **known[key]}


def show(records):
    def text(table):
        return table.dropna(axis=1, how="all").to_string(float_format="{:.3f}".format, na_rep="")

    for kind, part in pd.DataFrame(records, columns=["kind", *KEY, *SCORES, *TIMES]).groupby("kind", sort=False):
        draws = part.groupby(["problem", "generator"], sort=False)
        means = draws[SCORES].mean().join(draws[TIMES].median())  # a first draw also pays for imports
        over_problems = means.groupby("generator", sort=False)
        summary = pd.concat({"mean": over_problems.mean(), "worst": over_problems.max()})
        print(f"\n{kind}\n{text(pd.concat([means.assign(draws=draws.size().astype(str)), summary]))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--problems", nargs="+", default=["tuning"], choices=[*GROUPS, *EVERYTHING])
    parser.add_argument("--generators", nargs="+", default=["plomdist", "jitter"], choices=GENERATORS)
    parser.add_argument("--draws", type=int, default=5, help="training sets for each problem")
    parser.add_argument("--rows", type=int, help="training rows (default: 200; 150 for fields, 300 for shapes)")
    parser.add_argument("--results", type=Path, help="a JSON-lines file that keeps the scores, so that each runs once")
    parser.add_argument("--no-run", action="store_true", help="only show what --results holds")
    parser.add_argument("--checkout", type=Path, help="another checkout of plomdist, for the generator `checkout`")
    options = parser.parse_args()
    if (
        "checkout" in options.generators
        and not options.no_run
        and not (options.checkout and (options.checkout / "plomdist").is_dir())
    ):
        parser.error("the generator `checkout` needs --checkout, a folder that holds the package plomdist")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), import_from, (options.checkout,)) as process:
        show(list(run(choose_problems(options.problems), options, process)))


if __name__ == "__main__":
    main()
