"""Growing and training."""

from functools import partial

from . import jobs, measured, workloads

SHAPES = workloads.TRAINING_SHAPES


class Grow(measured.Measured):
    param_names, params = ("shape", "gain"), (list(SHAPES), ["built-in", "custom"])

    def prepare(self, shape, gain):
        gain = workloads.newton_gain if gain == "custom" else None
        return workloads.first_tree(*workloads.labelled(*SHAPES[shape]), gain)


class Train(measured.Measured):
    """Binning and the first rounds of each job."""

    param_names, params = ("job",), (list(jobs.JOBS),)

    def prepare(self, name):
        job = jobs.JOBS[name]
        return partial(job.train, job.data(), min(20, jobs.N_ROUNDS))
