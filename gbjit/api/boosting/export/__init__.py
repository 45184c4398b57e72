"""A booster as LightGBM's or XGBoost's model.

`conditions` turns splits of bins into tests of raw values, `nodes` makes trees of those, and
`model` arranges them in rounds. `fidelity` refuses what a library would read otherwise. Each
format's module then only spells the result.
"""
