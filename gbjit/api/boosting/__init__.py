"""Boosting: objectives, metrics, `train`, `Booster` and its file."""
