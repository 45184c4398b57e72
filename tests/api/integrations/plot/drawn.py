"""Reading back what is on the Axes."""

from itertools import pairwise

import numpy as np


def rectangles(collection):
    """Each one's centre, and its top."""
    corners = np.array([path.vertices[:4] for path in collection.get_paths()]).reshape(-1, 4, 2)
    return corners[:, :, 0].mean(axis=1), corners[:, 1, 1]


def bars(ax):
    """From left to right: the heights, and the legend's words for each."""
    found = [
        (x, height, collection.get_label())
        for collection in ax.collections
        for x, height in zip(*rectangles(collection), strict=True)
    ]
    _, heights, labels = zip(*sorted(found), strict=True)
    return np.array(heights), np.array(labels)


def twin_lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.figure.axes[-1].lines}


def words(texts):
    return [text.get_text() for text in texts]


def overlaps(texts):
    """How many pairs of neighbours touch."""
    texts[0].figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in texts]
    return sum(a.padded(-1).overlaps(b) for a, b in pairwise(boxes))
