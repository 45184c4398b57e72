"""Where training starts: from a base score, or from an earlier model."""

from dataclasses import replace
from typing import Any

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.members import Member, check_same_features
from gbjit.api.boosting.objectives import Objective, check_link
from gbjit.api.boosting.objectives.custom import Custom
from gbjit.api.boosting.scores import starting_scores
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.binning import Binning
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.trees.tree import tree_of


def booster_after(
    earlier: Any, ds: Dataset, base_score: Array, objective: Objective, averages: bool
) -> Booster:
    """With copies of the earlier model's trees, and the objective's link."""
    members = []
    if averages and (earlier is not None or ds.info.base_margin is not None):
        raise ValueError('boosting="rf" cannot be combined with init_model or init_score')
    if earlier is not None:
        check_earlier(earlier, ds, len(base_score))
        is_raw = earlier._fitting is None or earlier._fitting.objective == "custom"
        if not (is_raw and earlier.link == "identity"):
            check_link(objective, earlier, "init_model")
        base_score, members = earlier._ensemble.base_from(0), earlier._members
    booster = Booster(
        base_score=base_score if len(base_score) > 1 else base_score[0], link=objective.link,
        link_scale=objective.link_scale, average_output=averages,
    )  # fmt: skip
    copies = [(member.data.copy(), member.output) for member in members]
    binnings = {id(data.binning): data.binning for data, _ in copies}
    renamed = {
        key: reading_like(_with_placed_levels(own, ds._binning), ds._binning)
        for key, own in binnings.items()
    }
    for data, _ in copies:
        data.binning = renamed[id(data.binning)]
    booster._ensemble.hold([Member(tree_of(data), data, output) for data, output in copies])
    if earlier is not None and isinstance(objective, Custom) and objective.link == "identity":
        booster._chances = earlier._chances
    booster._label_idx = ds.info.label_idx or 0
    return booster


def reading_like(own: Binning, other: Binning) -> Binning:
    """Old trees and new ones must find a frame's columns alike, though only one may have names."""
    spelled = own.known.spelled(other.feature_names or ())
    is_renamed = own.column_names is None and own.feature_names == spelled
    if other.known.names in (None, own.known.names) or not (is_renamed or own.known.names is None):
        return own
    origin = replace(own.origin, names_lack_spaces=other.origin.names_lack_spaces)
    return replace(own, column_names=other.known.names, origin=origin)


def _with_placed_levels(own: Binning, other: Binning) -> Binning:
    """LightGBM's model may not say which columns its lists of levels are for. New data does."""
    lists = own.origin.unplaced_levels
    if not lists or len(lists) != len(other.levels):
        return own
    mappers = replace(own.mappers, levels=dict(zip(other.levels, lists, strict=True)))
    origin = replace(own.origin, unplaced_levels=())
    return replace(own, kept=mappers, columns=None, width=0, origin=origin)


def check_earlier(earlier: Any, ds: Dataset, n_outputs: int) -> None:
    if not isinstance(earlier, Booster):
        kind = f"{type(earlier).__module__.split('.')[0]}.{type(earlier).__name__}"
        raise TypeError(
            f"init_model must be a gbjit.Booster, not {kind.removeprefix('builtins.')}; see "
            "Booster.load and Booster.from_lightgbm"
        )
    if earlier.average_output or earlier.num_parallel_tree > 1:
        raise ValueError(
            "init_model cannot be a random forest, to whose rounds no tree can be added"
        )
    if earlier.n_outputs != n_outputs:
        raise ValueError(
            f"init_model has {earlier.n_outputs} outputs, but num_class is {n_outputs}"
        )
    for member in earlier._members[:1]:
        try:
            check_same_features(member.data.binning, ds._binning)
        except ValueError as error:
            raise ValueError(f"init_model has other features than the dataset: {error}") from None


def scores_of(booster: Booster, ds: Dataset, n_threads: int) -> Array:
    """(n_outputs, n_rows): the booster's raw scores, plus any `init_score`."""
    base = booster._ensemble.base_from(0)
    if not booster.n_trees:
        return starting_scores(ds.info, base)
    try:
        sums = booster.predict(ds, raw_score=True, n_threads=n_threads)
    except ValueError as error:
        raise ValueError(f"the model so far cannot score the rows: {error}") from None
    return starting_scores(ds.info, base * 0) + sums.T
