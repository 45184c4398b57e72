"""LightGBM's names, for scripts written for it: `import gbjit.lightgbm as lgb`.

LightGBM need not be installed. The estimators need the extra "sklearn", and the plots "plot".
"""

import sys as _sys
import typing as _typing

from gbjit.api.boosting.callbacks import EarlyStop as EarlyStopException
from gbjit.api.boosting.callbacks import Progress as CallbackEnv
from gbjit.api.boosting.callbacks import (
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from gbjit.api.boosting.evaluation import Result as EvalResult
from gbjit.api.integrations.lightgbm.booster import Booster
from gbjit.api.integrations.lightgbm.dataset import Dataset
from gbjit.api.integrations.lightgbm.engine import CVBooster, cv, train
from gbjit.api.integrations.lightgbm.reporting import (
    plot_importance,
    plot_metric,
    plot_tree,
    register_logger,
)
from gbjit.api.integrations.lightgbm.tables import Sequence

LightGBMError = ValueError
__version__ = "4.7.0"  # of the interface, which scripts test for

__all__ = [
    "Booster", "CVBooster", "CallbackEnv", "Dataset", "EarlyStopException", "EvalResult",
    "LGBMClassifier", "LGBMDeprecationWarning", "LGBMModel", "LGBMRanker", "LGBMRegressor",
    "LightGBMError", "Sequence", "cv", "early_stopping", "log_evaluation", "plot_importance",
    "plot_metric", "plot_tree", "record_evaluation", "register_logger", "reset_parameter", "train",
]  # fmt: skip

# Scripts also import from LightGBM's submodules.
basic = callback = engine = plotting = sklearn = _sys.modules[__name__]
for _part in "basic", "callback", "engine", "plotting", "sklearn":
    _sys.modules[f"{__name__}.{_part}"] = basic

if _typing.TYPE_CHECKING:
    from gbjit.api.integrations.lightgbm.estimators import (
        LGBMClassifier,
        LGBMDeprecationWarning,
        LGBMModel,
        LGBMRanker,
        LGBMRegressor,
    )
else:

    def __getattr__(name: str) -> object:
        if name.startswith("LGBM") and name in __all__:  # scikit-learn is slow to import
            from gbjit.api.integrations.lightgbm import estimators

            return getattr(estimators, name)
        advice = "; for a cluster, use gbjit.dask" * name.lower().startswith("dask")
        raise AttributeError(f"module 'gbjit.lightgbm' has no attribute {name!r}{advice}")
