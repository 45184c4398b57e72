"""`train` on a cluster: the workers run each round, and the client what lies between rounds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gbjit.api.boosting import conflicts
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.callbacks import Progress
from gbjit.api.boosting.evaluation import Function, named_sets
from gbjit.api.boosting.hooks import Hooks
from gbjit.api.boosting.loop import TrainingLoop
from gbjit.api.boosting.objectives import BUILT_IN
from gbjit.api.boosting.parameters import by_main_name, dataset_options
from gbjit.api.common.scalars import as_integer, check_threads
from gbjit.api.inputs.readers import is_path
from gbjit.api.integrations.dask.cluster.team import check_client
from gbjit.api.integrations.dask.dataset import Dataset, Mode, check_dataset, splitting
from gbjit.api.integrations.dask.grid import check_table
from gbjit.api.integrations.dask.run import Run

_LOCAL_HOOKS = "sample", "leaf_values", "by", "on_histogram", "choose"


def train(
    client: Any,
    params: Mapping[str, Any],
    X: Any,
    y: Any = None,
    num_boost_round: int | None = None,
    *,
    data_split_mode: Mode | None = None,
    federated: bool | None = None,
    valid_sets: Any = (),
    valid_names: Sequence[str] | None = None,
    feval: Function | Sequence[Function] | None = None,
    callbacks: Sequence[Callable[[Progress], Any]] = (),
    init_model: Booster | None = None,
    n_threads: int | None = None,
    **hooks: Any,
) -> Booster:
    """`gbjit.train` on the workers of a Dask cluster.

    It goes on if one of them dies. If it cannot, its `WorkerLostError` has the model so far.

    Parameters
    ----------
    client : dask.distributed.Client
    params : dict
        As in `gbjit.train`. Those for binning, such as `max_bin`, apply to `X`. In a row split, an
        objective of your own runs on each worker, for its rows.
    X, y
        Data and labels, as for `gbjit.dask.Dataset`; or as `X` alone, such a dataset, which can
        also have weights and queries, and knows how it is split.
    num_boost_round : int, optional
    data_split_mode : {"row", "col"}, optional
    federated : bool, optional
        These two are as in `gbjit.dask.Dataset`. If `X` is one, they must agree with it.
    valid_sets : list
        Each is a pair (X, y), a path, or a `gbjit.dask.Dataset` whose reference is the one to
        train on.
    feval : function or sequence of functions, optional
        It runs on the first worker, for all the rows. In a row split, its dataset has only
        `info`, `n_rows`, `n_features` and `feature_names`.
    callbacks : sequence of functions
        They run in your process.
    init_model : Booster, optional
        A dataset needs its bins, as from `reference=init_model`. `X` is given them, unless the
        model keeps only those that it splits on; then it must be the data that they were found on.
    valid_names
        As in `gbjit.train`.
    n_threads : int, optional
        On each worker. By default the parameter `num_threads`, or else the dataset's.
    **hooks
        `gain`, `gain_params`, `category_key` and `stats`, as in `gbjit.train`. The last runs on
        each worker, for its rows.
    """
    check_client(client)
    given = by_main_name(params)  # a misspelling should not have to wait for the data
    own = Hooks.of(hooks, "train")
    for name in (name for name in _LOCAL_HOOKS if getattr(own, name) is not None):
        raise ValueError(f"{name}= cannot be combined with gbjit.dask, where no worker sees it all")
    n_threads = check_threads(n_threads)
    n_threads = n_threads or max(as_integer("num_threads", given.get("num_threads", 0)), 0) or None
    if isinstance(X, Dataset):
        if y is not None:
            raise TypeError(
                "the dataset has its own labels, so leave out y; pass num_boost_round by name"
            )
        splitting(client, data_split_mode, federated, ds := X)
    else:
        members = init_model._members if isinstance(init_model, Booster) else []
        has_bins = members and not any(member.data.binning.lacks_bins for member in members)
        ds = Dataset(
            client, X, y, data_split_mode=data_split_mode, federated=federated,
            n_threads=n_threads, reference=init_model if has_bins else None,
            **dataset_options(given),
        )  # fmt: skip
    followed = _valid_sets(client, valid_sets, ds)
    outlines = named_sets([valid._outline for valid in followed], valid_names, ds._outline)
    loop = TrainingLoop(params, ds._outline, num_boost_round, outlines, feval, callbacks, own)
    _refuse_local_parts(loop)
    if own.stats and ds._is_federated:
        raise ValueError(
            "stats= cannot be combined with federated, where one worker has the labels"
        )
    run = Run(ds, dict(zip(outlines, followed, strict=True)), loop, own, init_model, n_threads)
    return loop.train(run.booster, run.run_round, lambda _: None)


def _refuse_local_parts(loop: TrainingLoop) -> None:
    p = loop.parameters
    if p.device_type != "cpu":
        raise ValueError("gbjit.dask trains on the workers' CPUs; leave out device_type")
    conflicts.refuse_cpu_parts(p, "gbjit.dask")
    for part, is_used in {
        f"the objective {p.objective}": not callable(p.objective)
        and BUILT_IN[p.objective].is_local,
        "the metric cox-nloglik": "cox-nloglik" in p.metric,
        "reset_parameter": loop.has_schedule,
    }.items():
        if is_used:
            raise ValueError(f"{part} cannot be combined with gbjit.dask")


def _valid_sets(client: Any, given: Any, ds: Dataset) -> list[Dataset]:
    if isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "ndim"):
        given = [given]
    elif not isinstance(given, list | tuple):
        given = [] if given is None else [given]
    sets = []
    for i, item in enumerate(given):
        if isinstance(item, tuple) and len(item) == 2:
            check_table(item[0], f"in valid_sets[{i}] too")
            item = Dataset(client, *item, reference=ds)
        elif is_path(item):
            item = Dataset(client, item, reference=ds)
        if check_dataset(item, f"valid_sets[{i}], unless a pair (X, y),")._team is not ds._team:
            raise ValueError(f"valid_sets[{i}] needs the dataset to train on as its reference")
        sets.append(item)
    return sets
