"""Each example asserts the floor that the manual states for it."""

import importlib

import pytest

EXAMPLES = [
    "own_booster", "variance_gain", "multi_output", "uplift_forest", "noisy_histograms",
    "trees_in_prange",
]  # fmt: skip


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_reaches_its_floor_and_reports_it(name, capsys):
    importlib.import_module(f"examples.{name}").main()
    assert capsys.readouterr().out
