"""Estimators for scikit-learn, with the parameters of LightGBM's. They need the extra "sklearn"."""

from gbjit.api.integrations.sklearn.estimators import GBJitClassifier, GBJitRanker, GBJitRegressor

__all__ = ["GBJitClassifier", "GBJitRanker", "GBJitRegressor"]
