"""Compiling a user's gain and category key: mistakes, exceptions and edits."""

import sys
from types import ModuleType

import numba
import numpy as np
import pytest
from numba.extending import register_jitable

import gbjit as gb
from gbjit.kernels.search.callbacks import compile_key
from tests.api.trees.problems import CUSTOM, newton_gain, with_unit_hessians


def plain_helper(sums):
    return sums[0]


def writes(left, right, parent, feature, params):
    left[0] = 0
    return 1.0


def imports(left, right, parent, feature, params):
    import math

    return math.pi


def sometimes_none(left, right, parent, feature, params):
    if feature:
        return 1.0


def keyword_only(left, right, parent, feature, params, *, scale):
    return scale


@pytest.mark.parametrize(
    ("gain", "message"),
    [
        ("variance", "must be a function"),
        (np.add, "must be a function"),
        (lambda left, right: 0.0, r"expected gain\(left, right, parent, feature, params\)"),
        (numba.njit(lambda left, right: 0.0), r"not <lambda>\(left, right\)"),
        (keyword_only, r"expected gain\(left"),
        (lambda a, b, c, d, e: plain_helper(a), "does not compile: .*plain_helper"),
        (lambda a, b, c, d, e: a.grad, "does not compile: .*'grad'.*test_user_functions.py"),
        (lambda a, b, c, d, e: e["l2"], "does not compile"),
        (lambda a, b, c, d, e: undefined, "does not compile: .*undefined"),  # noqa: F821
        (imports, "does not compile"),
        (writes, "read-only"),
        (lambda a, b, c, d, e: None, "one real number, not none"),
        (sometimes_none, "always return one real number"),
        (lambda a, b, c, d, e: a, "one real number, not .*array"),
        (lambda a, b, c, d, e: 1j, "one real number, not complex"),
    ],
)
def test_a_wrong_gain_gets_a_short_error(ds, gain, message):
    with pytest.raises(TypeError, match=message) as caught:
        gb.TreeGrower(ds, gain=gain)
    assert len(str(caught.value)) < 500
    assert caught.value.__context__ is None or caught.value.__suppress_context__


def test_a_wrong_category_key_is_named(ds):
    with pytest.raises(TypeError, match=r"expected category_key\(sums, params\)"):
        gb.TreeGrower(ds, **CUSTOM, category_key=lambda sums: sums[0])


@numba.njit
def fragile(left, right, parent, feature, params):
    if feature == params[0]:
        raise ValueError("not this feature")
    return np.abs(left - right)[int(params[1])] + left[int(params[1])]  # allocates


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ((0, 0), ValueError, "(?s)not this feature.*for feature 0"),
        ((5, 0), ValueError, "(?s)not this feature.*for feature 5"),
        ((-1, 2), IndexError, r"(?s)out of bounds.*left=\["),
        ((), IndexError, r"(?s)out of bounds.*params=\[\]"),
    ],
)
def test_an_exception_in_a_gain_reaches_the_caller(
    ds, stats, n_threads, pooled, params, error, message
):
    # The counts lie just past the two statistics, where a stray index would find them.
    options = {"gain": fragile, "n_threads": n_threads, "min_data_in_leaf": 1}
    with pytest.raises(error, match=message):
        gb.TreeGrower(ds, gain_params=params, **options).grow(stats)
    assert ("find_splits" in pooled) == (n_threads > 1)
    assert gb.TreeGrower(ds, gain_params=(-1, 1), num_leaves=3, **options).grow(stats).n_leaves == 3


def test_an_exception_in_a_category_key_reaches_the_caller_and_names_it(ds, stats):
    grower = gb.TreeGrower(ds, **CUSTOM, category_key=lambda sums, params: sums[2])
    with pytest.raises(IndexError, match="category_key raised this for feature 4"):
        grower.grow(stats)


def test_a_gain_edited_in_its_file_is_compiled_again(ds, stats, tmp_path, monkeypatch):
    hist, path = ds.construct_histograms(stats), tmp_path / "edited.py"
    for value in 1, 2:
        path.write_text(
            f"import numba\n@numba.njit(cache=True)\ndef gain(a, b, c, d, e): return {value}"
        )
        module = ModuleType("edited")
        monkeypatch.setitem(sys.modules, "edited", module)
        exec(compile(path.read_text(), path, "exec"), vars(module))
        assert gb.find_best_split(ds, hist, gain=module.gain).gain == value


def test_a_gain_sees_a_constant_that_changed_since_its_last_use(ds, stats):
    def gain(left, right, parent, feature, params):
        return value

    hist = ds.construct_histograms(stats)
    for value in 1.0, 2.0:
        assert gb.find_best_split(ds, hist, gain=gain).gain == value


HELPERS = """
inner = njit(lambda: SCALE * TABLE[0] * settings.scale)
outer = settings.outer = njit(lambda: inner())
enclosed = TABLE.copy()
enclosing = (lambda array: njit(lambda: array[0]))(enclosed)

@njit("float64(int64)")
def declared(n):
    return declared(n - 1) if n else SCALE
"""


@pytest.mark.parametrize(
    ("body", "edit"),
    [
        ("SCALE", "SCALE = 2.0"),
        ("(lambda: SCALE)()", "SCALE = 2.0"),
        ("TABLE[0]", "TABLE[0] = 2"),
        ("PAIR[1][0]", "TABLE[0] = 2"),
        ("settings.scale", "settings.scale = 2.0"),
        ("helper()", "helper = njit(lambda: 2.0)"),
        ("outer()", "SCALE = 2.0"),
        ("outer()", "TABLE[0] = 2"),
        ("outer()", "settings.scale = 2.0"),
        ("settings.outer()", "SCALE = 2.0"),
        ("enclosing()", "enclosed[0] = 2"),
        ("declared(2)", "SCALE = 2.0"),
        ("1.0", "key.__code__ = (lambda sums, params: 2.0).__code__"),  # as autoreload does
    ],
)
def test_a_function_is_compiled_again_only_when_what_it_reads_has_changed(body, edit):
    # Not through a search, which would compile its scan for each of these.
    settings, table = ModuleType("settings"), np.ones(1)
    settings.scale, settings.settings = 1.0, settings
    notebook = {"SCALE": 1.0, "TABLE": table, "PAIR": (0, table), "settings": settings}
    notebook |= {"njit": numba.njit, "helper": numba.njit(lambda: 1.0), "__name__": __name__}
    exec(HELPERS, notebook)
    exec(f"def key(sums, params): return {body}", notebook)

    def compiled():
        return compile_key(notebook["key"])

    def result():
        return compiled()(table, table)

    assert compiled() is compiled()
    assert result() == 1
    exec(edit, notebook)
    assert result() == 2


def test_equal_code_and_constants_compile_once():
    def make(scale, table):
        helper = numba.njit(lambda: scale)
        return lambda sums, params: helper() * table[0]

    first = compile_key(make(np.nan, np.ones(2)))
    assert compile_key(make(float("nan"), np.ones(2))) is first
    assert compile_key(make(np.nan, np.zeros(2))) is not first


def test_a_helper_that_cannot_be_compiled_again_is_refused_once_stale():
    @register_jitable
    def helper():
        return value

    def key(sums, params):
        return helper()

    value = 1.0
    assert compile_key(key)(np.ones(1), np.ones(1)) == 1
    value = 2.0
    with pytest.raises(TypeError, match=r"category_key calls helper.*make it an @njit function"):
        compile_key(key)


@numba.njit
def third(params):
    return params[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain": newton_gain}, "gain reads past the end of gain_params, which has 0 numbers"),
        ({"gain": newton_gain, "gain_params": [1]}, "gain_params, which has 1 number"),
        (
            CUSTOM | {"gain_params": [1, -1], "category_key": lambda sums, params: third(params)},
            "category_key reads past the end of gain_params, which has 2 numbers",
        ),
    ],
)
def test_too_few_gain_params_are_named(ds, stats, options, message):
    with pytest.raises(IndexError) as caught:
        gb.TreeGrower(ds, **options).grow(stats)
    assert message in str(caught.value)


def test_a_gain_sees_the_same_sums_in_a_grower_and_by_hand(ds, stats):
    def gain(left, right, parent, feature, params):
        return abs(left[0] / left[-1] - right[0] / right[-1]) + 1000 * len(left)

    options = {"gain": gain, "min_data_in_leaf": 30}
    ((_, grown),) = gb.TreeGrower(ds, num_leaves=2, **options).grow(stats).splits
    hist = ds.construct_histograms(stats, count=True)
    found = gb.find_best_split(ds, hist, **options)
    assert found == grown
    assert 2000 < found.gain == grown.gain == gb.split_gains(ds, hist, **options).max() < 3000


def test_a_gain_that_indexes_the_count_gets_it(ds, stats):
    options = CUSTOM | {"min_data_in_leaf": 30}
    with_ones = ds.construct_histograms(with_unit_hessians(stats), count=True)
    expected = gb.find_best_split(ds, with_ones, **options)
    found = gb.find_best_split(ds, ds.construct_histograms(stats[:, 0], count=True), **options)
    assert (found, found.gain) == (expected, expected.gain)
