"""Print our times beside the peers'. A ratio is the fastest peer's time over ours."""

import argparse
import math
import os
from collections import defaultdict
from importlib.metadata import version

import lightgbm
import xgboost

from asv_bench.benchmarks.jobs import JOBS
from asv_bench.benchmarks.workloads import SCALE
from asv_bench.compare import (
    boosters,
    contests,
    costs,
    external,
    files,
    gpu,
    growth,
    prediction,
    scaling,
    sparse,
)
from gbjit.kernels.jit.threads import default_threads

LINE = "{:38} {:>9} {:>9}  {:21} {:>5} {:>8} {:>6}  {}"


def verdict(met):
    return "" if SCALE != 1 else "met" if met else "MISSED"


def compare(family, n_threads, also_alone, wanted):
    """One line for each contest. The last figures come from a second run, on one thread."""

    def chosen(n_threads):
        return (contest for contest in family(n_threads) if wanted(contest.name))

    alone = {contest.name: contest.run() for contest in chosen(1)} if also_alone else {}
    groups = defaultdict(list)
    for contest in chosen(n_threads):
        ours, peer, theirs = contest.run()
        ours_alone, _, theirs_alone = alone.get(contest.name, (math.nan,) * 3)
        ratios = theirs / ours, theirs_alone / ours_alone
        times = f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}"
        outcome = judged(ratios, contest.target)
        if contest.limit:
            outcome = f"{contest.limit * 1e3:g} ms", verdict(ours <= contest.limit)
        if contest.ceiling:
            ratios = [1 / ratio for ratio in ratios]
            outcome = f"<= {contest.ceiling}", verdict(ratios[0] <= contest.ceiling)
        report(contest.name, *times, peer, ratios, outcome)
        groups[contest.group].append(ratios)
    for group in groups.keys() - {None}:
        means = [
            math.prod(ratios) ** (1 / len(ratios)) for ratios in zip(*groups[group], strict=True)
        ]
        outcome = judged(means, contests.GROUP_TARGETS[group])
        if wanted(name := f"{group}, geometric mean"):
            report(name, "", "", "", means, outcome)


def judged(ratios, target):
    return ("", "") if target is None else (target, verdict(ratios[0] >= target))


def report(name, ours, theirs, peer, ratios, outcome):
    figures = ("" if math.isnan(ratio) else f"{ratio:.2f}" for ratio in ratios)
    print(LINE.format(name, ours, theirs, peer, *figures, *outcome), flush=True)


def report_threads(n_threads):
    found = scaling.report(n_threads)
    print("\nSerial share of a round")
    for rounds, share, _ in found:
        target = rounds.serial_target
        outcome = f"(target {target:.0%})  {verdict(share <= target)}" if target else ""
        print(f"{rounds.job:38} {share:9.1%} {outcome}")
    is_simulated = n_threads < scaling.MANY
    print(f"\nSpeed-up on {scaling.MANY} threads{', simulated' * is_simulated}")
    for rounds, _, speed_ups in found:
        if target := rounds.speed_up_target:
            speed_up = speed_ups[scaling.MANY]
            outcome = f"(target {target})  {verdict(speed_up >= target)}"
            print(f"{rounds.job:38} {speed_up:9.2f} {outcome}")


def dask(_):
    from asv_bench.compare import clusters  # the other parts run without Dask

    return clusters.train_dask()


def report_growth():
    print(f"\n{f'Growth (target {growth.TARGET})':38} {'time':>9} {'memory':>9}")
    for name, *factors in growth.factors():
        figures = (f"{factor:9.2f}" for factor in factors)
        print(f"{name:38}", *figures, "", verdict(max(factors) <= growth.TARGET), flush=True)


def report_memory():
    print(f"\nPeak memory beyond the input, over the result's size (target {costs.MEMORY_TARGET})")
    for case in costs.MEMORY_CASES:
        ratio = costs.peak_memory(case)
        print(f"{case:38} {ratio:9.2f}  {verdict(ratio <= costs.MEMORY_TARGET)}", flush=True)
    ours, theirs = costs.training_memory()
    ratio, target = ours / theirs, costs.TRAINING_MEMORY_TARGET
    print(
        f"Dataset and train, 10M x 28, over LightGBM row-wise: {ratio:.2f}",
        f"({ours / 2**20:,.0f} MiB over {theirs / 2**20:,.0f}; target {target}) ",
        verdict(ratio <= target),
    )


def report_external():
    free, capped = external.measure()
    print(
        f"\nExternal memory, {external.N_ROWS:,} x {external.N_COLS}:",
        f"{external.BINS / 1e6:,.0f} MB of bins, under a cap of {capped.cap / 1e6:,.0f} MB",
    )
    print(f"{'':38} {'cached s':>9} {'memory s':>9} {'factor':>7}")
    for name, ours, theirs, target in (
        ("Dataset from batches", capped.build_seconds, free.build_seconds, None),
        ("train, the same trees", capped.train_seconds, free.train_seconds, external.TARGET),
    ):
        outcome = f"(target {target})  {verdict(ours <= target * theirs)}" if target else ""
        print(f"{name:38} {ours:9.2f} {theirs:9.2f} {ours / theirs:7.2f} {outcome}", flush=True)


def report_startup():
    print()
    for name, seconds, target in costs.startup_seconds():
        print(f"{name:38} {seconds:7.2f} s (target {target})  {verdict(seconds <= target)}")


def main():
    listed = contests.FAMILIES + files.FAMILIES + sparse.FAMILIES + boosters.FAMILIES
    listed += prediction.FAMILIES
    families = {family.__name__: family for family in listed}
    training = list(boosters.training_families(lambda _: True))
    parts = [*families, *training, "gpu", "dask"]
    parts += ["threads", "growth", "memory", "external", "startup"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=[*parts, "train"], help="train stands for every train_ part"
    )
    parser.add_argument(
        "--row",
        nargs="+",
        metavar="TEXT",
        help="only the ratios with such a text in their names; without --only, those of training",
    )
    parser.add_argument("--skip-one-thread", action="store_true")
    options = parser.parse_args()

    def wanted(name):
        return not options.row or any(text in name for text in options.row)

    chosen, n_threads = options.only or (["train"] if options.row else parts), default_threads()
    if "train" in chosen:
        chosen = [*chosen, *training]
    families |= boosters.training_families(wanted)
    if set(chosen) <= {"train", *training} - families.keys():
        parser.error("no such row in: " + "; ".join(map(boosters.row_name, JOBS.values())))

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scipy"))
    print(f"{libraries}, lightgbm {lightgbm.__version__}, xgboost {xgboost.__version__}")
    print(f"{n_threads} threads; OMP_WAIT_POLICY is {os.environ.get('OMP_WAIT_POLICY', 'unset')}")
    if SCALE != 1:
        print(f"The numbers of rows are scaled by {SCALE}, so the targets do not apply.")
    print()
    print(LINE.format("", "gbjit ms", "peer ms", "fastest peer", "ratio", "1 thread", "target", ""))
    for name, family in families.items():
        if name in chosen:
            compare(family, n_threads, not options.skip_one_thread, wanted)
    if "gpu" in chosen:
        compare(gpu.gpu, n_threads, False, wanted)
    if "dask" in chosen:
        compare(dask, n_threads, False, wanted)
    if "threads" in chosen:
        report_threads(n_threads)
    if "growth" in chosen:
        report_growth()
    if "memory" in chosen:
        report_memory()
    if "external" in chosen:
        report_external()
    if "startup" in chosen:
        report_startup()


if __name__ == "__main__":
    main()
