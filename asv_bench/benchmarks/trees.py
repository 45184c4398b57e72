"""Growing, training and predicting."""

from functools import partial

from . import measured, workloads

SHAPES = workloads.TRAINING_SHAPES


class Grow(measured.Measured):
    param_names, params = ("shape", "gain"), (list(SHAPES), ["built-in", "custom"])

    def prepare(self, shape, gain):
        gain = workloads.newton_gain if gain == "custom" else None
        return workloads.first_tree(*workloads.labelled(*SHAPES[shape]), gain)


class Train(measured.Measured):
    param_names, params = ("shape",), (list(SHAPES),)

    def prepare(self, shape):
        return partial(workloads.trained, *workloads.labelled(*SHAPES[shape]), n_rounds=20)


class TrainOneHot(measured.Measured):
    def prepare(self):
        return partial(workloads.trained, *workloads.one_hot_flights(), 20, **workloads.ONE_HOT)


class TrainQuantized(measured.Measured):
    def prepare(self):
        data = workloads.labelled(*SHAPES["1M x 28"])
        return partial(workloads.trained, *data, 20, params={"use_quantized_grad": True})


class Predict(measured.Measured):
    def prepare(self):
        booster = workloads.trained(*workloads.labelled(100_000, 28))
        return partial(booster.predict, workloads.labelled(1_000_000, 28, seed=1)[0])
