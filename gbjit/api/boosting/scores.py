"""Raw scores: where they start, and the links that turn them into predictions."""

from collections.abc import Callable

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset

MAX_OUTPUTS = 2**20


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)


# Each takes (n_outputs, n_rows) scores.
LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda scores: scores,
    "sigmoid": lambda scores: 1 / (1 + np.exp(-scores)),
    "softmax": _softmax,
    "exp": np.exp,
}


def linked(scores: Array, link: str, scale: float) -> Array:
    with np.errstate(over="ignore"):
        return LINKS[link](scores if scale == 1 else scale * scores)


def starting_scores(ds: Dataset, base_score: Array) -> Array:
    """(n_outputs, n_rows): the base score, plus the dataset's `init_score` if it has one."""
    scores, margin = np.repeat(base_score[:, None], ds.n_rows, axis=1), ds.info.base_margin
    if margin is not None:
        if margin.size != scores.size:
            raise ValueError(
                f"init_score has shape {margin.shape}, but there are {len(base_score)} outputs"
            )
        scores += margin.T
    return scores
