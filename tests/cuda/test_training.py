import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from gbjit.api.boosting.cuda.sampling import DeviceSampler
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import RowSampler
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import IS_SIMULATED
from tests.api.boosting.problems import OBJECTIVES, params_for, small_set
from tests.cuda.device import N_ROWS

SIZE, N_ROUNDS = (120, 2) if IS_SIMULATED else (400_000, 10)
PARAMS = {
    "num_leaves": 4 if IS_SIMULATED else 31, "min_data_in_leaf": SIZE // 100 + 8, "verbose": -1,
}  # fmt: skip


def problem(objective, **options):
    fields = small_set(objective, n_rows=SIZE, **options)
    fields["X"][::7, 0] = np.nan
    return fields["X"], gb.Dataset(**fields, categorical_feature=[4], max_bin=31)


def assert_trains_alike(X, ds, params, **options):
    params = PARAMS | params | ({} if options else {"min_data_per_group": 5, "cat_smooth": 1})
    ours, theirs = (gb.train(params, d, N_ROUNDS, **options) for d in (ds.to("cuda"), ds))
    assert ours.n_trees == theirs.n_trees >= N_ROUNDS
    assert all(tree.n_leaves > 1 for tree in ours.trees)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=0, atol=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_objective_learns_what_the_cpu_does(objective, weighted):
    assert_trains_alike(*problem(objective, weighted=weighted), params_for(objective))


@pytest.mark.parametrize(
    "params",
    [
        {"bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.8},
        {"use_quantized_grad": True, "num_grad_quant_bins": 16},
        {"use_quantized_grad": True, "stochastic_rounding": False, "quant_train_renew_leaf": True},
        {"objective": "binary", "is_unbalance": True, "sigmoid": 0.7, "use_quantized_grad": True},
        {"objective": "lambdarank", "lambdarank_norm": False, "lambdarank_truncation_level": 5},
        {"grow_policy": "oblivious"},
    ],
    ids=str,
)
def test_options(params):
    assert_trains_alike(*problem(params.get("objective", "regression")), params)


@numba.njit
def own_gain(left, right, parent, feature, params):
    return left[0] ** 2 / (left[1] + 1) + right[0] ** 2 / (right[1] + 1)


def test_a_custom_gain_and_objective_work_unchanged():
    def objective(scores, ds):
        assert type(scores) is np.ndarray
        return np.tanh(scores - ds.info.label), np.ones(len(scores))

    assert_trains_alike(*problem("regression"), {"objective": objective}, gain=own_gain)


def test_the_device_may_be_a_parameter_and_sets_are_evaluated():
    (_, ds), results = problem("binary"), []
    for device in "cuda", "cpu":
        params = PARAMS | {"objective": "binary", "device": device}
        gb.train(params, ds, 2, valid_sets=[ds], callbacks=[results.append])
    losses = [progress.evaluation_result_list[0][2] for progress in results]
    assert_allclose(losses[:2], losses[2:])
    assert ds.device == "cpu"


def test_training_repeats_and_moves_no_rows(monkeypatch):
    (X, ds), moved = problem("binary"), []
    ds, params = ds.to("cuda"), PARAMS | {"objective": "binary"}
    first, read, write = gb.train(params, ds, 2), Buffer.read, Buffer.write

    def watch(env):
        monkeypatch.setattr(Buffer, "read", lambda b: moved.append(b.size) or read(b))
        monkeypatch.setattr(Buffer, "write", lambda b, a: moved.append(a.size) or write(b, a))

    assert_array_equal(gb.train(params, ds, 2, callbacks=[watch]).predict(X), first.predict(X))
    assert 0 < max(moved) < SIZE


def test_a_tree_that_cannot_split_learns_the_average():
    X, ds = problem("regression")
    params = {"min_gain_to_split": 1e9, "boost_from_average": False, "device": "cuda"}
    assert_allclose(gb.train(PARAMS | params, ds, 2).predict(X), ds.info.label.mean(), rtol=1e-5)


def test_goss_keeps_the_cpus_top_rows_and_as_many_others():
    n_rows = max(3000, SIZE)
    parameters = Parameters({}, {}, data_sample_strategy="goss", learning_rate=1.0)
    stats = np.random.default_rng(0).normal(size=(1, n_rows, 2)).astype(np.float32)
    on_host, on_device = stats.copy(), Buffer.of(stats)
    theirs = RowSampler(n_rows, parameters).draw(1, on_host)
    sampler = DeviceSampler(gb.Dataset(np.zeros((n_rows, 0))), parameters)
    ours = np.flatnonzero(sampler.draw(1, on_device))
    factors = (on_device.read().reshape(-1, 2) / stats[0]).round(3)
    assert_array_equal(ours[factors[ours, 0] == 1], theirs[(on_host == stats)[0, theirs, 0]])
    others = np.flatnonzero(factors[:, 0] != 1)
    assert np.isin(others, ours).all() and (factors[others] == 8).all()
    assert len(others) == pytest.approx(n_rows / 10, rel=0.01)
    assert others.mean() == pytest.approx(n_rows / 2, rel=0.1)


def test_goss_draws_a_share_of_less_than_a_row_for_each_stream():
    n_rows = 20 * 1024
    parameters = Parameters({}, {}, data_sample_strategy="goss", learning_rate=1.0, other_rate=4e-4)
    stats = np.random.default_rng(0).normal(size=(n_rows, 2)).astype(np.float32)
    sampler = DeviceSampler(gb.Dataset(np.zeros((n_rows, 0))), parameters)
    n_others = np.count_nonzero(sampler.draw(1, Buffer.of(stats))) - n_rows // 5
    assert n_others == pytest.approx(8, abs=1)


def test_goss_trains():
    X, ds = problem("regression")
    params = PARAMS | {"data_sample_strategy": "goss", "learning_rate": 0.6, "other_rate": 0.6}
    models = (gb.train(params | {"device": device}, ds, 3) for device in ("cuda", "cpu"))
    ours, theirs = (np.mean((model.predict(X) - ds.info.label) ** 2) for model in models)
    assert ours == pytest.approx(theirs, rel=0.1)


def test_a_grower_with_a_hook_and_three_statistics(cpu, gpu):
    stats = np.random.default_rng(0).integers(-9, 9, (N_ROWS, 3)) + np.array([0.0, 10, 0])
    seen = [], []
    trees = [
        gb.TreeGrower(
            ds, num_leaves=3, on_histogram=lambda hist, _, log=log: log.append(hist.copy())
        ).grow(stats, rows=np.arange(0, N_ROWS, 2))
        for ds, log in zip((gpu, cpu), seen, strict=True)
    ]
    assert trees[0].splits == trees[1].splits and len(trees[0].splits) == 2
    assert_array_equal(*seen)


@pytest.mark.parametrize("objective", ["quantile", "poisson", "rank_xendcg"])
def test_an_objective_without_a_kernel_goes_through_the_host(objective):
    kind = "regression" if objective == "quantile" else "lambdarank"
    assert_trains_alike(*problem(kind), {"objective": objective})


def test_training_goes_on_from_a_model_by_a_schedule():
    X, ds = problem("regression")
    schedule = gb.reset_parameter(eta=lambda i: 0.3 / (1 + i), bagging_fraction=lambda i: 0.9**i)
    earlier = gb.train(PARAMS, ds, 1)
    assert_trains_alike(X, ds, {"bagging_freq": 1}, init_model=earlier, callbacks=[schedule])


def test_rules_are_refused_by_name():
    ds = problem("regression")[1]
    for start in (
        lambda: gb.train({"extra_trees": True, "device": "cuda"}, ds),
        lambda: gb.TreeGrower(ds.to("cuda"), extra_trees=True),
    ):
        with pytest.raises(ValueError, match=r"extra_trees cannot be combined with .* CUDA"):
            start()
