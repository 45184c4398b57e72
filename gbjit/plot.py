"""Pictures of bins, histograms, trees, stores, training and features.

They need the extra "plot". Each function draws on the matplotlib Axes given as `ax`, or on a new
figure, and returns the Axes.
"""

from gbjit.api.integrations.plot.bins import bins
from gbjit.api.integrations.plot.curves import learning_curves
from gbjit.api.integrations.plot.features import importance, shap_summary
from gbjit.api.integrations.plot.groups import feature_groups
from gbjit.api.integrations.plot.histogram import histogram
from gbjit.api.integrations.plot.tree import tree

__all__ = [
    "bins",
    "feature_groups",
    "histogram",
    "importance",
    "learning_curves",
    "shap_summary",
    "tree",
]
