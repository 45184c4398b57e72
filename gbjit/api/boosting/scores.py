"""Raw scores: where they start, and the links that turn them into predictions."""

from collections.abc import Callable

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo

MAX_OUTPUTS = 2**20
_ONE = np.ones(())  # a Python number would be converted in each call


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)


# Each takes (n_outputs, n_rows) scores.
LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda scores: scores,
    "sigmoid": lambda scores: np.reciprocal(np.exp(-scores) + _ONE),
    "softmax": _softmax,
    "exp": np.exp,
    "softplus": lambda scores: np.logaddexp(0, scores),
    "signed_square": lambda scores: scores * abs(scores),
    # Those of XGBoost's models:
    "step": lambda scores: (scores > 0) * 1.0,
    "argmax": lambda scores: scores.argmax(axis=0)[None] * 1.0,
    "sort": lambda scores: np.sort(scores, axis=0),
}


@np.errstate(over="ignore")
def linked(scores: Array, link: str, scale: float) -> Array:
    return LINKS[link](scores if scale == 1 else scale * scores)


def starting_scores(info: MetaInfo, base_score: Array) -> Array:
    """(n_outputs, n_rows): the base score, plus the dataset's `init_score` if it has one."""
    scores, margin = np.repeat(base_score[:, None], info.n_rows, axis=1), info.base_margin
    if margin is not None:
        if margin.size != scores.size:
            raise ValueError(
                f"init_score has shape {margin.shape}, but there are {len(base_score)} outputs"
            )
        scores += margin.T
    return scores


def by_row(scores: Array) -> Array:
    """View scores as users expect them: (n_rows,) for one output, else (n_rows, n_outputs)."""
    return scores[0] if len(scores) == 1 else scores.T
