"""XGBoost's data layer."""
