"""What a callback changes either reaches training, or raises."""

import copy
import json

import numpy as np
import pytest

import gbjit as gb
from tests.api.trees.problems import NO_VETO, newton_gain


def scale_in_place(model):
    model.trees[-1].leaf_values *= 0.3


def set_one_leaf(model):
    model.trees[0].leaf_values[1] = 7


def assign(model):
    model.trees[0].leaf_values = np.zeros(model.trees[0].n_leaves)


def split(model):
    model.trees[-1].split(0, gb.Split(1, 3))


def append(model):
    model.append(copy.copy(model.trees[0]))


EDITS = scale_in_place, set_one_leaf, assign, split, append


@pytest.mark.parametrize("edit", EDITS)
def test_the_model_cannot_be_changed_until_training_ends(ds, edit):
    models = []

    def callback(progress):
        models.append(progress.model)
        if progress.iteration == 2:
            edit(progress.model)

    with pytest.raises(ValueError, match="cannot be changed while train runs"):
        gb.train({}, ds, 5, callbacks=[callback])
    expected = gb.train({}, ds, 3, callbacks=[models.append])
    assert (models[0].predict(ds, num_iteration=3) == expected.predict(ds)).all()
    for booster in models[0], expected:
        before = booster.predict(ds), booster.trees[-1].n_leaves
        edit(booster)
        assert (booster.predict(ds) != before[0]).any() or booster.trees[-1].n_leaves > before[1]


def test_a_metric_cannot_change_a_model_that_a_callback_kept(ds):
    seen = []

    def meddle(predictions, ds):
        if seen:
            assign(seen[0].model)
        return "zero", 0, False

    with pytest.raises(ValueError, match="cannot be changed while train runs"):
        gb.train({}, ds, 3, valid_sets=ds, feval=meddle, callbacks=[seen.append])


def test_a_callback_may_change_a_copy_of_the_model(ds):
    def halved(progress):
        model = copy.deepcopy(progress.model)
        model.trees[0].leaf_values *= 0.5
        assert (model.trees[0].leaf_values * 2 == progress.model.trees[0].leaf_values).all()

    assert gb.train({}, ds, 2, callbacks=[halved]).n_trees == 2


@pytest.mark.parametrize(
    "edit",
    [
        lambda params: params.__setitem__("eta", 1),
        lambda params: params.update(eta=1),
        lambda params: params.pop("eta"),
        lambda params: params["mc"].__setitem__(0, -1),
    ],
)
def test_the_parameters_can_be_logged_but_not_changed(ds, edit):
    params, seen = {"eta": 0.5, "mc": {0: 1}, "metric": ["l1"]}, []
    gb.train(params, ds, 1, valid_sets=ds, callbacks=[seen.append])
    with pytest.raises(TypeError, match="use the callback reset_parameter"):
        edit(seen[0].params)
    assert seen[0].params["metric"] == ("l1",)
    assert json.dumps(seen[0].params) == json.dumps(params)
    assert type(copy.copy(seen[0].params)) is dict


@pytest.mark.parametrize("field", ["label", "weight", "base_margin"])
@pytest.mark.parametrize("of_training", [True, False])
def test_a_field_that_was_read_cannot_be_changed(table, ds, field, of_training):
    valid = gb.Dataset(*table, reference=ds)

    def change(progress):
        setattr((ds if of_training else valid).info, field, np.arange(400))

    with pytest.raises(ValueError, match=f"{field} was changed during training"):
        gb.train({}, ds, 2, valid_sets=valid, callbacks=[change])


def test_an_objective_of_ones_own_follows_a_changed_label(ds):
    def relabel(progress):
        ds.info.label = np.full(400, 9)

    params = {"objective": lambda s, ds: (s - ds.info.label, np.ones(400)), "eta": 1}
    booster = gb.train(params, ds, 30, callbacks=[relabel])
    assert booster.predict(ds).mean() == pytest.approx(9, abs=0.01)


@pytest.mark.parametrize("kind", [list, np.array])
def test_changed_gain_params_reach_the_next_round(ds, kind):
    given = kind([0.0, NO_VETO, -np.inf])

    def veto(progress):
        given[1] = 0

    booster = gb.train({}, ds, 3, gain=newton_gain, gain_params=given, callbacks=[veto])
    uses = [any(split.feature == 0 for _, split in tree.splits) for tree in booster.trees]
    assert uses == [True, False, False]


def test_training_waits_for_gain_params_that_allow_a_split(ds):
    penalty = [np.inf, NO_VETO, 0]

    def relax(progress):
        if progress.iteration == 2:
            penalty[0] = 0

    booster = gb.train({}, ds, 5, gain=newton_gain, gain_params=penalty, callbacks=[relax])
    assert [tree.n_leaves > 1 for tree in booster.trees] == [False, True, True]
