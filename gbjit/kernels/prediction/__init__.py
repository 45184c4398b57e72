"""Finished trees: packing them, sending rows down them, and SHAP values."""
