"""Draws the pictures of recipes.md: `python -m docs.recipe_figures`."""

import numpy as np
from matplotlib import pyplot
from sklearn.metrics import roc_auc_score

from docs.figures import save
from examples.recipes import (
    causal_forest,
    data,
    era_splitting,
    explainable,
    leaf_variances,
    natural_gradients,
    ordered_quantiles,
    private,
    quantile_forest,
    sketch_boost,
    xbart,
)

TRAIN, VALID, (X, Y) = data.air_times(20_000)
MONTHS = np.arange(1, 13)


def axes(x, y):
    ax = pyplot.subplots(figsize=(5.6, 2.9), layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def through_the_year(predict, labels):
    """One route's held-out flights, and the curves for one of them as its month changes."""
    on_route = (X[:, 0] == 2475) & (X[:, 4] == 1)
    rows = np.tile(np.median(X[on_route], axis=0).round(), (12, 1))
    rows[:, 1] = MONTHS
    ax = axes("month", "JFK to Los Angeles, minutes")
    ax.plot(X[on_route, 1] + (X[on_route, 2] - 16) / 31, Y[on_route], ".", color="0.7", ms=3)
    ax.plot(MONTHS, predict(rows), label=labels)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, reverse=True)
    return ax


def band(predict):
    def curves(rows):
        mean, deviation = predict(rows)
        return mean[:, None] + np.outer(deviation, [-1, 0, 1])

    return through_the_year(curves, ["mean - sd", "mean", "mean + sd"])


def figures():
    yield "natural_gradients", band(natural_gradients.fit(*TRAIN, VALID))
    yield "leaf_variances", band(leaf_variances.fit(*TRAIN, VALID))
    q = ordered_quantiles.Q
    forest, labels = quantile_forest.fit(*TRAIN), [f"{share:.0%}" for share in q]
    yield "quantile_forest", through_the_year(lambda rows: forest(rows, q), labels)
    yield (
        "ordered_quantiles",
        through_the_year(ordered_quantiles.fit(*TRAIN, VALID, {0: 1}), labels),
    )
    yield "xbart", through_the_year(xbart.fit(*TRAIN).predict, "posterior mean")

    rows = X[:1].repeat(12, axis=0)
    rows[:, 1] = MONTHS
    ax, curves = axes("month", "the month's term, minutes"), explainable.fit(*TRAIN, VALID)[0]
    ax.bar(MONTHS, curves.predict(rows, pred_contrib=True)[:, 1])
    yield "explainable", ax

    ax, effects = (
        axes("distance, miles", "effect"),
        causal_forest.fit(TRAIN[0], *causal_forest.trial(TRAIN[0])[:2]),
    )
    near = X[X[:, 0] < 3000][:1500]
    ax.plot(near[:, 0], causal_forest.trial(near)[2], "o", color="0.8", ms=4, label="planted")
    ax.plot(near[:, 0], effects(near), ".", ms=2, label="estimated")
    ax.legend(frameon=False)
    yield "causal_forest", ax

    train, valid, _ = data.carriers(20_000)
    ax = axes("trees, each for all 16 airlines", "validation log loss")
    ax.plot(sketch_boost.fit(*train, valid, 16).evals_result["valid_0"]["multi_logloss"])
    yield "sketch_boost", ax

    ax, (train, valid, _) = (
        axes("trees", "squared error after the shift"),
        era_splitting.problem(20_000),
    )
    for label, by_era in ("by era", True), ("without eras", False):
        ax.plot(era_splitting.fit(*train, valid, by_era).evals_result["valid_0"]["l2"], label=label)
    ax.legend(frameon=False)
    yield "era_splitting", ax

    ax, (train, valid, (rows, late)) = axes("epsilon", "held-out AUC"), data.lateness(30_000)
    budgets = [0.03, 0.1, 0.3, 1, 3, 10, np.inf]
    *aucs, best = (
        roc_auc_score(late, private.fit(*train, valid, e, rng=0).predict(rows)) for e in budgets
    )
    ax.semilogx(budgets[:-1], aucs, "o-", label="private")
    ax.axhline(best, color="0.5", linestyle="--", label="without noise")
    ax.legend(frameon=False)
    yield "private", ax


if __name__ == "__main__":
    for name, ax in figures():
        save(f"recipe_{name}", ax)
