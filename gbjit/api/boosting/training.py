"""`train`: rounds of boosting, with validation, callbacks and a progress bar around them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.callbacks import Progress
from gbjit.api.boosting.evaluation import Function, named_sets
from gbjit.api.boosting.gbdt import GBDT
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.loop import TrainingLoop
from gbjit.api.boosting.objectives import make_objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import check_threads, resolve_threads
from gbjit.api.dataset.dataset import Dataset, backends_of, check_dataset, default_threads_of
from gbjit.api.dataset.splitting import Split
from gbjit.api.trees.node import Node
from gbjit.api.trees.partition import Partition
from gbjit.api.trees.tree import Tree


def train(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int | None = None,
    *,
    valid_sets: Dataset | Sequence[Dataset] = (),
    valid_names: Sequence[str] | None = None,
    feval: Function | Sequence[Function] | None = None,
    callbacks: Sequence[Callable[[Progress], Any]] = (),
    init_model: Booster | None = None,
    stats: Callable[[Array, Dataset], Any] | None = None,
    sample: Callable[[int, Array], Any] | None = None,
    leaf_values: Callable[[Tree, Partition, Array], Any] | None = None,
    by: Any = None,
    gain: Callable[..., float] | None = None,
    gain_params: Sequence[float] | Array = (),
    category_key: Callable[..., float] | None = None,
    on_histogram: Callable[[Array, int], Any] | None = None,
    choose: Callable[[Node, Array], Split | None] | None = None,
    n_threads: int | None = None,
) -> Booster:
    """Boost trees as LightGBM does.

    Parameters
    ----------
    params : dict
        LightGBM's parameters, with its aliases and defaults. An unknown one is an error, and so is
        one that asks for what cannot happen, such as `top_rate` without GOSS.
        `objective` is any of LightGBM's, "survival:aft", "survival:cox", or a function of
        (raw scores, dataset) that returns gradients and Hessians of the scores' shape.
    train_set : Dataset
    num_boost_round : int, optional
        By default the parameter `num_iterations`, or else 100.
    valid_sets : Dataset or sequence of Dataset
        Built with `reference=train_set`, and measured after each round. With the parameter
        `early_stopping_round`, the booster keeps only the rounds up to the best one.
    valid_names : sequence of str, optional
    feval : function or sequence of functions, optional
        Further metrics: `feval(predictions, dataset)` returns (name, value, higher_is_better).
    callbacks : sequence of functions
        Each is called after each round, and ends training by returning True. Its argument has
        `model`, `params`, `iteration` (from 0), `begin_iteration`, `end_iteration` and
        `evaluation_result_list`, of (set's name, metric's name, value, higher_is_better).
        A change to the model or the parameters is an error. See also `early_stopping`,
        `log_evaluation`, `record_evaluation` and `reset_parameter`.
    init_model : Booster, optional
        The result has copies of its trees, and then the new ones. Each dataset needs its bins, as
        from `reference=init_model`, or else `free_raw_data=False`.
    stats : function, optional
        `stats(scores, ds)` returns any (n_rows, K) statistics in place of gradients and Hessians.
        A round is then one tree, scores start at zero or at `init_score`, and a named `objective`
        gives only its link and its metric. Scores are (n_rows,) or (n_rows, num_class).
    sample : function, optional
        `sample(iteration, stats)` returns the round's rows, or (rows, features), of which either
        may be None for all. It replaces bagging, and may reweigh `stats` in place.
    leaf_values : function, optional
        `leaf_values(tree, partition, scores)` returns (n_leaves,) or (n_leaves, num_class) values,
        before the learning rate. They are then clipped to keep any `monotone_constraints`.
    by : whole numbers from 0, optional
        Each row's group, as in `TreeGrower.grow`.
    gain : function, optional
        `gain(left, right, parent, feature, params)` rates splits, as in `find_best_split`, from
        sums of (gradient, Hessian). Leaves are still Newton steps, and `lambda_l1`, `lambda_l2`
        and `max_delta_step` act on those alone. `min_data_in_leaf`, `min_gain_to_split` and
        `monotone_constraints` still apply. Giving any other rule for splits is an error.
    gain_params : sequence of float
        Passed to `gain` as `params`. A callback may change the list or array in place.
    category_key, on_histogram, choose : function, optional
        As in `TreeGrower`, whose seed is the parameter `seed`.
    n_threads : int, optional
        By default the parameter `num_threads`, or else the dataset's. `predict` inherits it.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(-1, 1, 200)[:, None]
    >>> booster = train({"objective": "binary"}, Dataset(X, X[:, 0] > 0.5), 20)
    >>> booster.predict([[0.0], [0.9]]).round(1)
    array([0. , 0.9])
    """
    ds = check_dataset(train_set, "train_set")
    sets = named_sets(valid_sets, valid_names, ds)
    hooks = Hooks(
        stats, sample, leaf_values, by, gain, gain_params, category_key, on_histogram, choose
    )
    loop = TrainingLoop(params, ds, num_boost_round, sets, feval, callbacks, hooks)
    gbdt = new_gbdt(ds, loop.parameters, hooks, init_model, n_threads)
    gbdt.follow(sets, loop.functions)
    return loop.train(gbdt.booster, gbdt.run_round, gbdt.reset, gbdt.is_random)


def new_gbdt(
    ds: Dataset, p: Parameters, hooks: Hooks, earlier: Booster | None, n_threads: int | None
) -> GBDT:
    wanted_threads = check_threads(n_threads) or max(p.num_threads, 0) or default_threads_of(ds)
    n_threads = resolve_threads(wanted_threads)
    plain, new_backend = GBDT, backends_of(ds.to(p.device_type))
    if p.device_type == "cuda":
        from gbjit.api.boosting.cuda.gbdt import DeviceGBDT

        plain = DeviceGBDT
    objective = make_objective(ds, p, n_threads)
    gbdt = hooks.new_gbdt(ds, new_backend, objective, p, n_threads, earlier, plain=plain)
    gbdt.booster._ensemble.n_threads = wanted_threads
    return gbdt
