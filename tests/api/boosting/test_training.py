"""Around the rounds: callbacks, the progress bar, bad data, Ctrl-C and memory."""

import gc
import io
import sys
import tracemalloc

import lightgbm as lgb
import numpy as np
import pytest

import gbjit as gb
from tests.kernels.processes import run_script


def test_callbacks_see_each_round(ds):
    seen, params = [], {"num_leaves": 3}

    def note(p):
        ((set_name, name, value, higher_is_better),) = p.evaluation_result_list
        assert (set_name, name, higher_is_better, p.params) == ("training", "l2", False, params)
        assert value == pytest.approx(np.mean((p.model.predict(ds) - ds.info.label) ** 2))
        seen.append((p.begin_iteration, p.iteration, p.end_iteration, p.model.n_trees))

    gb.train(params, ds, 2, valid_sets=ds, callbacks=[note])
    assert (seen, params) == ([(0, 0, 2, 1), (0, 1, 2, 2)], {"num_leaves": 3})


@pytest.mark.parametrize(("answer", "n_rounds"), [(True, 1), (np.True_, 1), (1, 3), ("done", 3)])
def test_only_true_ends_training_and_later_callbacks_still_run(ds, answer, n_rounds):
    seen = []
    booster = gb.train({}, ds, 3, callbacks=[lambda _: answer, seen.append])
    assert (booster.n_trees, len(seen), booster.best_iteration) == (n_rounds, n_rounds, None)


def test_lightgbm_can_log_and_record(ds, capsys):
    history = {}
    callbacks = [lgb.log_evaluation(2), lgb.record_evaluation(history)]
    booster = gb.train({}, ds, 3, valid_sets=ds, callbacks=callbacks)
    assert history == booster.evals_result
    assert capsys.readouterr().out == f"[2]\ttraining's l2: {history['training']['l2'][1]:g}\n"


def test_a_callback_may_stop_with_lightgbms_exception(ds):
    def stop(progress):
        if progress.iteration == 3:
            raise lgb.EarlyStopException(1, [])

    assert gb.train({}, ds, callbacks=[stop]).n_rounds == 2


@pytest.mark.parametrize(("is_terminal", "verbosity"), [(True, 1), (True, 0), (False, 1)])
def test_the_progress_bar_shows_only_on_a_terminal(ds, monkeypatch, is_terminal, verbosity):
    class Screen(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", screen := Screen())
    booster = gb.train({"verbosity": verbosity}, ds, 3, valid_sets=ds)
    if is_terminal and verbosity:
        assert "3/3" in screen.getvalue()
        assert f"training l2 {booster.evals_result['training']['l2'][-1]:.5g}" in screen.getvalue()
    else:
        assert screen.getvalue() == ""


def test_training_that_cannot_go_on_says_so_unless_silenced(ds, caplog):
    for verbosity in -1, 0:
        gb.train({"min_data_in_leaf": 300, "verbosity": verbosity}, ds)
    (message,) = caplog.messages
    assert "no leaf can be split" in message


def test_an_empty_bag_learns_nothing(ds):
    booster = gb.train({"bagging_fraction": 1e-9, "bagging_freq": 1}, ds, 3)
    assert booster.predict(ds) == pytest.approx(ds.info.label.mean())


@pytest.mark.parametrize(
    ("params", "fields", "message"),
    [
        ({}, {"label": None}, "no labels"),
        ({}, {"label": np.ones((3, 2))}, "2 targets"),
        ({}, {"weight": [0, 0, 0]}, "none with any weight"),
        ({}, {"init_score": np.ones((3, 2))}, "there are 1 outputs"),
        ({}, {"X": np.ones((0, 3)), "label": []}, "no rows"),
        ({"objective": max}, {"X": np.ones((0, 3)), "label": []}, "no rows"),
        ({"objective": "multiclass", "num_class": 2}, {}, "0 to 1, below num_class, but row 2"),
        ({"objective": "multiclass", "num_class": 3}, {"label": [0, 0.5, 1]}, "row 1 is 0.5"),
        ({"objective": "lambdarank"}, {}, "ranking needs queries"),
        ({"objective": "lambdarank"}, {"label": [0, -1, 0], "group": [3]}, "row 1 is -1"),
        ({"objective": "lambdarank", "label_gain": [0, 1]}, {"group": [3]}, "each label_gain"),
    ],
)
def test_data_that_does_not_suit_the_objective(params, fields, message):
    ds = gb.Dataset(**{"X": np.eye(3), "label": [0, 1, 2]} | fields)
    with pytest.raises(ValueError, match=message):
        gb.train(params, ds)


@pytest.mark.parametrize(
    ("objective", "error", "message"),
    [
        (lambda s, _: s, TypeError, "must return a pair"),
        (lambda s, _: (s, 1.0), ValueError, r"Hessian has shape \(\)"),
        (lambda s, _: (s[1:], s), ValueError, r"gradient has shape \(399,\)"),
        (lambda s, _: (s + np.nan, s), ValueError, "gradient must be finite"),
        (lambda s, _: (s, s + 1e39), ValueError, r"row 0 is 1e\+39"),
        (lambda s, _: (s, None), TypeError, "Hessian must hold real numbers"),
    ],
)
def test_a_bad_result_from_an_objective(ds, objective, error, message):
    with pytest.raises(error, match=message):
        gb.train({"objective": objective}, ds)


def test_an_objective_may_overwrite_the_scores_it_is_given(ds):
    def in_place(scores, ds):
        scores -= ds.info.label
        return scores, [1] * len(scores)

    own, built_in = {"objective": in_place}, {"boost_from_average": False}
    np.testing.assert_array_equal(*(gb.train(p, ds, 5).predict(ds) for p in (own, built_in)))


def test_ctrl_c_stops_within_a_round_and_leaves_the_dataset_usable():
    script = """
    import queue, signal, threading
    import numpy as np, gbjit as gb

    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start without it
    X = np.random.default_rng(0).normal(size=(60_000, 8))
    ds, params = gb.Dataset(X, X[:, 0] * X[:, 1]), {"num_leaves": 200}
    before = gb.train(params, ds, 3).predict(ds)
    rounds, at_signal, begun = [], [], queue.SimpleQueue()

    def interrupt():
        begun.get(), begun.get()
        os.kill(os.getpid(), signal.SIGINT)
        at_signal.append(len(rounds))

    sender = threading.Thread(target=interrupt)
    sender.start()
    try:
        gb.train(params, ds, 1000, callbacks=[rounds.append, begun.put])
    except KeyboardInterrupt:
        sender.join()
        kept = rounds[-1].model.predict(ds, num_iteration=2)
        again = gb.train(params, ds, 3)
        report(
            len(rounds), at_signal[0], bool((again.predict(ds) == before).all()),
            bool((again.predict(ds, num_iteration=2) == kept).all()),
        )
    """
    n_rounds, at_signal, is_repeated, is_kept = run_script(script, timeout=600)
    assert 2 <= n_rounds <= at_signal + 1 < 1000
    assert is_repeated and is_kept


@pytest.mark.parametrize("sampling", [{}, {"bagging_fraction": 0.5, "bagging_freq": 1}])
def test_memory_stays_flat_over_a_thousand_rounds_beyond_the_trees(sampling):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    ds, params = gb.Dataset(X, X[:, 0] * X[:, 1]), {"num_leaves": 3} | sampling
    gb.train(params, ds, 1000)  # loads the kernels
    in_use = {}

    def measure(progress):
        if progress.iteration in (0, 999):
            gc.collect()
            in_use[progress.iteration] = tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        booster = gb.train(params, ds, 1000, callbacks=[measure])
        assert booster.n_trees == 1000
        with_trees = tracemalloc.get_traced_memory()[0]
        del booster
        gc.collect()
        trees = with_trees - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert trees < 1000 * 4000  # so no tree holds on to even a byte a row
    assert in_use[999] - in_use[0] - trees < 100_000
