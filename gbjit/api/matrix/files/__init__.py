"""XGBoost's binary DMatrix file, which is also the way to and from an `xgboost.DMatrix`."""

from gbjit.api.matrix.files.exchange import from_xgboost, is_xgboosts, to_xgboost
from gbjit.api.matrix.files.reading import is_binary, read
from gbjit.api.matrix.files.writing import save_binary

__all__ = ["from_xgboost", "is_binary", "is_xgboosts", "read", "save_binary", "to_xgboost"]
