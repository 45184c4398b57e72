"""Training and histograms on the workers of a Dask cluster. They need the extra "dask"."""

from gbjit.api.integrations.dask.cluster.roster import WorkerLostError
from gbjit.api.integrations.dask.dataset import Dataset
from gbjit.api.integrations.dask.grower import TreeGrower
from gbjit.api.integrations.dask.partition import Partition
from gbjit.api.integrations.dask.prediction import predict
from gbjit.api.integrations.dask.training import train

__all__ = ["Dataset", "Partition", "TreeGrower", "WorkerLostError", "predict", "train"]
