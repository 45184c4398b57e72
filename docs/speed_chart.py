"""Draws the chart of performance.md: `make bench > FILE; python -m docs.speed_chart FILE`."""

import math
import re
import sys
from pathlib import Path

from matplotlib import pyplot

from docs.figures import save

# A name, two times, a peer, the ratio, perhaps that on one thread, and a target with its verdict.
ROW = re.compile(
    r"(.{38}) +[\d.]+ +[\d.]+  (.{21}) +([\d.]+) +([\d.]+ )? *([\d.]+)  (?:met|MISSED)"
)


def ratios(output):
    """By name: the ratios on all threads and on one. Rows whose peer is our own are left out."""
    rows = filter(None, map(ROW.match, output.splitlines()))
    return {
        name.strip().replace(" x ", " × "): (float(ratio), float(alone or "nan"))
        for name, peer, ratio, alone, _ in (row.groups() for row in rows)
        if not peer.startswith("our")
    }


def chart(found):
    ax = pyplot.subplots(figsize=(8, 1.3 + 0.23 * len(found)), layout="constrained")[1]
    together, alone = zip(*found.values(), strict=True)
    ax.barh(list(found), [ratio - 1 for ratio in together], left=1, label="all threads")
    if not all(map(math.isnan, alone)):  # the run may have skipped them
        ax.plot(alone, list(found), "k.", label="one thread")
        ax.legend(loc="center right")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="The fastest peer's time over gbjit's", ylim=(len(found), -1))
    ticks = [0.5, 1, 2, 3, 5, 10, 20]
    ax.set_xticks(ticks, map(str, ticks))
    ax.minorticks_off()
    ax.grid(axis="x", alpha=0.3)
    return ax


if __name__ == "__main__":
    save("speed", chart(ratios(Path(sys.argv[1]).read_text())))
