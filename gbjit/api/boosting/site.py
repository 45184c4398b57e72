"""Where a training's rows are."""

from collections.abc import Callable
from typing import Any

from gbjit.api.backends.interface import NewBackend
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import ValidSet
from gbjit.api.boosting.objectives import Objective, make_objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import RowSampler
from gbjit.api.boosting.state import HostState, RowState
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset, backends_of, state_of
from gbjit.api.dataset.discretizer import GradientDiscretizer

Scores = Callable[[], Array]


class Site:
    """Makes the parts of a `GBDT` for rows in this process. Dask's shards make them for a share."""

    def __init__(self, ds: Dataset) -> None:
        self.ds = ds

    def backends(self, placed: Dataset) -> NewBackend:
        """For our dataset on the device that trains, or for a validation set."""
        return backends_of(placed)

    def usable_features(self) -> Array:
        return state_of(self.ds).table.usable

    def objective(self, parameters: Parameters, n_threads: int) -> Objective:
        return make_objective(self.ds, parameters, n_threads)

    def discretizer(self, **options: Any) -> GradientDiscretizer:
        return GradientDiscretizer(**options)

    def row_state(
        self, objective: Objective, parameters: Parameters, scores: Array, n_threads: int
    ) -> RowState:
        if parameters.device_type == "cpu":
            sampler = RowSampler(self.ds.n_rows, parameters, n_threads)
            return HostState(self.ds, objective, sampler, scores, n_threads)
        from gbjit.api.boosting.cuda.state import DeviceState

        return DeviceState(self.ds, objective, parameters, scores)

    def valid_set(
        self,
        name: str,
        ds: Dataset,
        scores: Scores | None,
        booster: Booster,
        parameters: Parameters,
    ) -> ValidSet:
        return ValidSet(name, ds, scores, booster, parameters)
