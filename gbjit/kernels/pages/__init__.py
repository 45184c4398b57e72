"""XGBoost's pages: Push, GetTranspose, PushCSC, sorting and slicing."""
