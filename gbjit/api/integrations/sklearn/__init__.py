"""`train` behind scikit-learn's interface."""

from gbjit.api.common.extras import needing

# Here rather than in gbjit.sklearn, so that opening a pickled estimator names the extra too.
with needing("sklearn", "gbjit.sklearn"):
    from sklearn.utils.validation import validate_data  # noqa: F401 (new in 1.6)
