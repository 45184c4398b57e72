"""AFT and Cox, beside XGBoost and SciPy."""

import numpy as np
import pytest
import xgboost as xgb
from scipy import stats

import gbjit as gb

NOISES = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}
OURS = {"num_leaves": 8, "lambda_l2": 1, "min_sum_hessian": 1, "min_data_in_leaf": 1}
THEIRS = {"eta": 0.1, "max_leaves": 8, "max_depth": 0, "grow_policy": "lossguide", "nthread": 1}


def times(seed, n_rows=4000):
    """Exact times, and ones that are censored on the right, on the left or to an interval."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    time = np.exp(2 + X[:, 0] + X[:, 1] * X[:, 2] / 2 + rng.normal(size=n_rows))
    kind = rng.choice(4, n_rows, p=[0.4, 0.3, 0.1, 0.2])
    lower = np.choose(kind, [time, time / 2, 0, time / 1.5])
    return X, lower.astype("f4"), np.choose(kind, [time, np.inf, time * 2, time * 3]).astype("f4")


def bounded(X, lower, upper, **options):
    ds = gb.Dataset(X, **options)
    ds.info.set_info(label_lower_bound=lower, label_upper_bound=upper)
    return ds


def aft(noise):
    return {"aft_loss_distribution": noise, "aft_loss_distribution_scale": 1.2}


@pytest.mark.parametrize("noise", NOISES)
def test_aft_is_within_one_percent_of_xgboost(noise):
    train, test, params = times(0), times(1), aft(noise) | {"objective": "survival:aft"}
    ds = bounded(*train)
    ours = gb.train(params | OURS, ds, 100, valid_sets=bounded(*test, reference=ds))
    matrices = [
        xgb.DMatrix(X, label_lower_bound=a, label_upper_bound=b) for X, a, b in (train, test)
    ]
    history = {}
    theirs = xgb.train(
        params | THEIRS | {"eval_metric": "aft-nloglik"}, matrices[0], 100,
        evals=[(matrices[1], "test")], evals_result=history, verbose_eval=False,
    )  # fmt: skip
    expected = history["test"]["aft-nloglik"][-1]
    assert ours.evals_result["valid_0"]["aft-nloglik"][-1] == pytest.approx(expected, rel=0.01)
    metric = gb.Metric("aft-nloglik", bounded(*test), **aft(noise))
    assert metric(theirs.predict(matrices[1])) == pytest.approx(expected, rel=1e-5)


def test_cox_is_within_one_percent_of_xgboost():
    (X, y), (X_test, y_test) = (
        (X, np.where(b == a, b, -np.maximum(a, 0.1))) for X, a, b in (times(0), times(1))
    )
    ds, params = gb.Dataset(X, y), {"objective": "survival:cox"}
    ours = gb.train(params | OURS, ds, 50, valid_sets=gb.Dataset(X_test, y_test, reference=ds))
    history, test = {}, xgb.DMatrix(X_test, y_test)
    theirs = xgb.train(
        params | THEIRS, xgb.DMatrix(X, y), 50, evals=[(test, "test")], evals_result=history,
        verbose_eval=False,
    )  # fmt: skip
    losses, expected = ours.evals_result["valid_0"]["cox-nloglik"], history["test"]["cox-nloglik"]
    assert losses[-1] == pytest.approx(expected[-1], rel=0.01)
    # Most of the loss is the size of the risk sets, so what was learnt must agree too.
    assert losses[0] - losses[-1] == pytest.approx(expected[0] - expected[-1], rel=0.05)
    metric = gb.Metric("cox-nloglik", gb.Dataset(X_test, y_test))
    assert metric(theirs.predict(test)) == pytest.approx(expected[-1], rel=1e-5)


@pytest.mark.parametrize("noise", NOISES)
def test_aft_has_the_derivatives_of_scipys_likelihood(noise):
    X, lower, upper = times(0, 200)
    with np.errstate(divide="ignore"):
        low, high = np.log([lower, upper], dtype=float)
    scores = np.log(np.where(lower > 0, lower, upper)) + X[:, 3] / 2

    def losses(at):
        law = NOISES[noise](at, 1.2)
        return -np.log(np.where(low == high, law.pdf(low), law.cdf(high) - law.cdf(low)))

    grad, hess = gb.Objective("survival:aft", bounded(X, lower, upper), **aft(noise))(scores)
    below, at, above = (losses(scores + h) for h in (-1e-3, 0, 1e-3))
    np.testing.assert_allclose(grad, (above - below) / 2e-3, atol=1e-5)
    np.testing.assert_allclose(hess, (above - 2 * at + below) / 1e-6, atol=1e-5)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("score", [-1e4, -60, 60, 1e4])
def test_far_out_in_a_tail_the_step_leads_back(noise, score):
    X, lower, upper = times(0, 200)
    objective = gb.Objective("survival:aft", bounded(X, lower, upper), **aft(noise))
    grad, hess = objective(np.full(200, score))
    is_outside = lower > 0 if score < 0 else upper < np.inf
    assert (grad[is_outside] * np.sign(score) > 0.8).all()
    assert (hess > 0).all() and (hess <= 15).all()


def test_cox_has_breslows_ties_and_a_weight_counts_as_copies():
    rng = np.random.default_rng(0)
    y, weight = rng.integers(1, 6, 30) * rng.choice([-1, 1], 30), rng.integers(1, 4, 30)
    scores, X = rng.normal(size=30), np.zeros((30, 1))

    def loss(at):
        at_risk = (abs(y) >= abs(y)[:, None]) @ (weight * np.exp(at))
        return (weight * (y > 0)) @ (np.log(at_risk) - at)

    grad, hess = gb.Objective("survival:cox", gb.Dataset(X, y, weight=weight))(scores)
    below, above = (np.array([loss(scores + h * e) for e in np.eye(30)]) for h in (-1e-4, 1e-4))
    np.testing.assert_allclose(grad, (above - below) / 2e-4, atol=1e-5)
    np.testing.assert_allclose(hess, (above - 2 * loss(scores) + below) / 1e-8, atol=1e-4)


def test_the_share_of_times_within_their_bounds():
    ds = bounded(np.zeros((4, 1)), [1, 1, 0, 5], [2, np.inf, 3, 6])
    assert gb.Metric("interval-regression-accuracy", ds)([1.5, 9, 4, 5]) == 0.75


@pytest.mark.parametrize(("lower", "upper"), [(-1, 1), (2, 1), (0, 0), (np.inf, np.inf)])
def test_an_interval_that_no_time_is_in_is_refused(lower, upper):
    with pytest.raises(ValueError, match="row 1 has"):
        gb.train({"objective": "survival:aft"}, bounded([[0.0], [1.0]], [1, lower], [1, upper]))


def test_missing_bounds_and_events_are_named():
    with pytest.raises(ValueError, match="label_lower_bound"):
        gb.train({"objective": "survival:aft"}, gb.Dataset([[0.0]], [1]))
    with pytest.raises(ValueError, match="need an event"):
        gb.train({"objective": "survival:cox"}, gb.Dataset([[0.0]], [-1]))
