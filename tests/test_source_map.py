"""docs/change/source.md names code that exists, and its three edits do what it says."""

import re
import shutil

import pytest

from tests.kernels.processes import PACKAGE, run_script

DOCS = PACKAGE.parent / "docs" / "change"
PAGE = (DOCS / "source.md").read_text("utf-8")

USES = """
    import lightgbm as lgb, numpy as np, gbjit as gb

    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    y = np.float32(9 * (X[:, 0] > 1.5) + X[:, 1] + rng.standard_cauchy(2000).clip(-9, 9))
    ds, quiet = gb.Dataset(X, y), {"verbose": -1, "num_threads": 1}

    def least_share(**rule):
        sizes = gb.train(quiet | {"num_leaves": 2} | rule, ds, 1).trees[0].partition(ds).leaf_sizes
        return float(sizes.min() / sizes.sum())

    own = {"objective": lambda scores, _: (np.tanh(scores - y), 1 + 0 * y), "force_col_wise": True}
    theirs = lgb.train(quiet | own, lgb.Dataset(X, y), 5).predict(X)
    ours = gb.train(quiet | {"objective": "log_cosh", "boost_from_average": False}, ds, 5)
    gap = abs(ours.predict(X) - theirs).max()

    tree = gb.train(quiet | {"grow_policy": "largest", "num_leaves": 6}, ds, 1).trees[0]
    partition, were_largest = gb.Partition(ds), []
    for leaf, split in tree.splits:
        were_largest.append(bool(partition.leaf_sizes[leaf] == partition.leaf_sizes.max()))
        partition.split(leaf, split)

    # Column 1 is 1 in a fifth of all rows, but in two fifths of those where column 0 is.
    flags = np.repeat([[0.0, 0], [1, 0], [1, 1]], [500, 300, 200], axis=0)
    rule = quiet | {"min_side_share": 0.3}
    n_leaves = gb.train(rule, gb.Dataset(flags, flags.sum(axis=1)), 1).trees[0].n_leaves
    report(least_share(), least_share(min_side_share=0.3), n_leaves, gap, were_largest)
"""


def test_each_step_is_in_the_file_beside_it():
    steps = re.findall(r"^\|[ \d]+\| (`.*`) \| \[.*\]\((.*)\) \|", PAGE, re.MULTILINE)
    assert len(steps) > 10
    for names, path in steps:
        for name in re.findall(r"\w+", names):
            assert f"def {name}(" in (DOCS / path).read_text("utf-8")


def edits():
    """(path, old text, new text) for each hunk of the page's diffs."""
    for diff in re.findall(r"```diff\n(.*?)```", PAGE, re.DOTALL):
        for path, hunks in re.findall(r"--- (\S+)\n(.*?)(?=^--- |\Z)", diff, re.DOTALL | re.M):
            for hunk in hunks.split("@@\n"):
                lines = hunk.splitlines(keepends=True)
                old, new = ("".join(line[1:] for line in lines if line[0] != s) for s in "+-")
                yield path, old, new


def test_each_edit_has_one_place():
    counts = [(PACKAGE.parent / path).read_text("utf-8").count(old) for path, old, _ in edits()]
    assert len(counts) == 9 and set(counts) == {1}


@pytest.mark.slow
def test_the_edits_work(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "gbjit")
    for path, old, new in edits():
        (tmp_path / path).write_text(
            (tmp_path / path).read_text("utf-8").replace(old, new), "utf-8"
        )
    free, bounded, n_leaves, gap, were_largest = run_script(USES, cwd=tmp_path, timeout=600)
    assert free < 0.1 and 0.3 <= bounded <= 0.5
    assert n_leaves == 3
    assert gap < 1e-10
    assert were_largest == [True] * 5
