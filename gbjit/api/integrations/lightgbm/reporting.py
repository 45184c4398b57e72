"""LightGBM's logger, and those of its plots that `gbjit.plot` has."""

from collections.abc import Sequence
from typing import Any

from gbjit.api.boosting.callbacks import Callback
from gbjit.api.common.notices import notify
from gbjit.api.integrations.lightgbm.booster import Booster

_OF_AXES = "xlabel", "ylabel", "xlim", "ylim"


def register_logger(
    logger: Any, info_method_name: str = "info", warning_method_name: str = "warning"
) -> None:
    """Send what callbacks print to a logger. For warnings, see `logging.captureWarnings`."""
    for name in info_method_name, warning_method_name:
        if not callable(getattr(logger, name, None)):
            raise TypeError(f"the logger has no method {name!r}")
    Callback.say = staticmethod(getattr(logger, info_method_name))


def plot_importance(
    booster: Any, ax: Any = None, *, importance_type: Any = "auto",
    max_num_features: int | None = None, **look: Any,
) -> Any:  # fmt: skip
    """`gbjit.plot.importance`. `look` may have a title, labels, limits, grid, figsize and dpi."""
    from gbjit.api.integrations.plot.features import importance

    if importance_type == "auto":
        importance_type = getattr(booster, "importance_type", "split")
    own = _booster_of(booster)
    n_shown = max_num_features or own.num_feature()
    return _styled(importance(own.to_gbjit(), importance_type, max_features=n_shown, ax=ax), **look)


def plot_metric(
    booster: Any, metric: str | None = None, dataset_names: Sequence[str] | None = None,
    ax: Any = None, **look: Any,
) -> Any:  # fmt: skip
    """`gbjit.plot.learning_curves`, of a dict from `record_evaluation` or of an estimator."""
    from gbjit.api.integrations.plot.curves import learning_curves

    history = booster if isinstance(booster, dict) else _booster_of(booster)._model.evals_result
    shown = {name: history[name] for name in dataset_names or history}
    return _styled(learning_curves(shown, metric, ax=ax), **look)


def plot_tree(booster: Any, ax: Any = None, tree_index: int = 0, **look: Any) -> Any:
    """`gbjit.plot.tree`."""
    from gbjit.api.integrations.plot.tree import tree

    return _styled(tree(_booster_of(booster)._model.trees[tree_index], ax=ax), **look)


def _booster_of(given: Any) -> Booster:
    if not isinstance(booster := getattr(given, "booster_", given), Booster):
        raise TypeError(
            f"booster must be a Booster or a fitted estimator, not {type(given).__name__}"
        )
    return booster


def _styled(
    ax: Any, figsize: Any = None, dpi: float | None = None, grid: bool | None = None, **labels: Any
) -> Any:
    if grid is not None:
        ax.grid(grid)
    if figsize is not None:
        ax.figure.set_size_inches(figsize)
    if dpi is not None:
        ax.figure.set_dpi(dpi)
    if "title" in labels:
        ax.set_title(labels.pop("title") or "", loc="left")
    for name in (name for name in labels if name not in _OF_AXES):
        notify(f"{name} has no effect on gbjit's plots")
    ax.set(**{name: value for name, value in labels.items() if name in _OF_AXES})
    return ax
