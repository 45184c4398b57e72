"""A binary booster made of `construct_histograms`, `split` and NumPy, and nothing else."""

import numpy as np

MIN_ROWS = 20
CATEGORY_SMOOTHING = 10.0
MAX_CATEGORIES = 32


def best_split(ds, hist):
    """(gain, feature, threshold) from a histogram of gradients, Hessians and counts."""
    best = 0.0, None, None
    for feature, mapper in enumerate(ds.bin_mappers):
        bins = hist[ds.bin_offsets[feature] : ds.bin_offsets[feature + 1]]
        total, orders, l2 = bins.sum(axis=0), [np.arange(len(bins))], 1e-9
        if mapper.is_categorical:  # the best sets lie at the two ends of this order
            common, l2 = np.flatnonzero(bins[:, 2] >= CATEGORY_SMOOTHING), CATEGORY_SMOOTHING
            order = common[np.argsort(bins[common, 0] / (bins[common, 1] + l2))]
            orders = order[:MAX_CATEGORIES], order[::-1][:MAX_CATEGORIES]
        for order in filter(len, orders):
            left = bins[order].cumsum(axis=0)
            right = total - left
            gains = sum(side[:, 0] ** 2 / (side[:, 1] + l2) for side in (left, right))
            gains[np.minimum(left[:, 2], right[:, 2]) < MIN_ROWS] = -np.inf
            at = int(gains.argmax())
            if (gain := gains[at] - total[0] ** 2 / total[1]) > best[0]:
                best = gain, feature, order[: at + 1] if mapper.is_categorical else at
    return best


def grow(ds, stats, n_leaves):
    """The splits of a leaf-wise tree, as (leaf, feature, threshold), and each leaf's rows."""
    rows, hists = [None], [ds.construct_histograms(stats, count=True)]
    candidates, splits = [best_split(ds, hists[0])], []
    while len(rows) < n_leaves:
        leaf = max(range(len(rows)), key=lambda leaf: candidates[leaf][0])
        _, feature, threshold = candidates[leaf]
        if feature is None:
            break
        left, right = ds.split(feature, threshold, rows=rows[leaf])
        # Only the smaller side is summed; the other is what remains of the parent.
        built = ds.construct_histograms(stats, rows=min(left, right, key=len), count=True)
        rest = hists[leaf] - built
        sides = (built, rest) if len(left) <= len(right) else (rest, built)
        rows[leaf], hists[leaf], candidates[leaf] = left, sides[0], best_split(ds, sides[0])
        rows.append(right)
        hists.append(sides[1])
        candidates.append(best_split(ds, sides[1]))
        splits.append((leaf, feature, threshold))
    return splits, rows


def route(ds, splits):
    rows = [np.arange(ds.n_rows)]
    for leaf, feature, threshold in splits:
        rows[leaf], right = ds.split(feature, threshold, rows=rows[leaf])
        rows.append(right)
    return rows


def boost(train, test, n_rounds, n_leaves=31, learning_rate=0.1):
    """Fit `train`, and return raw scores for `test`, which must have the same bins."""
    y = train.info.label
    start = np.log(y.mean() / (1 - y.mean()))
    scores, test_scores = np.full(train.n_rows, start), np.full(test.n_rows, start)
    for _ in range(n_rounds):
        p = 1 / (1 + np.exp(-scores))
        grad, hess = (p - y).astype(np.float32), (p * (1 - p)).astype(np.float32)
        splits, leaves = grow(train, (grad, hess), n_leaves)
        for rows, test_rows in zip(leaves, route(test, splits), strict=True):
            step = -learning_rate * grad[rows].sum() / hess[rows].sum()
            scores[rows] += step
            test_scores[test_rows] += step
    return test_scores
