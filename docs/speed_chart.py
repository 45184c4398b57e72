"""Draws the chart of performance.md: `make bench > FILE; python -m docs.speed_chart FILE`."""

import re
import sys
from pathlib import Path

from matplotlib import pyplot

from docs.figures import save

# A name, two times, a peer, and the ratio.
ROW = re.compile(r"(.{38}) +[\d.]+ +[\d.]+  (.{21}) +([\d.]+)")
SHOWN = re.compile(
    r"train, (breast|1,000|10k x 28, 63|100k x 28 |flights|1M x 28, 63|lambdarank|ten)"
    r"|predict, (100 calls of 1 row|1M x 28 )|Dataset, "
)


def ratios(output):
    rows = filter(None, map(ROW.match, filter(SHOWN.match, output.splitlines())))
    return {
        f"{name.strip().replace(' x ', ' × ')} ({peer.split()[0]})": float(ratio)
        for name, peer, ratio in (row.groups() for row in rows)
    }


def chart(found):
    ax = pyplot.subplots(figsize=(8, 0.8 + 0.25 * len(found)), layout="constrained")[1]
    bars = ax.barh(list(found), [ratio - 1 for ratio in found.values()], left=1)
    ax.bar_label(bars, [f"{ratio:.2f}" for ratio in found.values()], padding=3)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(
        xscale="log",
        xlabel="The named peer's time over gbjit's, on 2 cores",
        ylim=(len(found), -1),
    )
    ticks = [0.7, 1, 2, 3, 5, 10, 20]
    ax.set_xticks(ticks, map(str, ticks))
    ax.minorticks_off()
    ax.grid(axis="x", alpha=0.3)
    return ax


if __name__ == "__main__":
    save("speed", chart(ratios(Path(sys.argv[1]).read_text())))
