"""The steps from batches to a QuantileDMatrix: survey them, choose the cuts, bin them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gbjit.api.bins.binned import Binned
from gbjit.api.bins.cuts import MAX_CATEGORIES, Cuts
from gbjit.api.bins.encoding import apply_bins
from gbjit.api.bins.finding import check_category_signs
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.stacking import Stack, as_chunk
from gbjit.api.common.arrays import Array
from gbjit.api.inputs import field_checks
from gbjit.api.inputs.matching import check_same_order
from gbjit.api.inputs.meta_info import ROW, MetaInfo
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sources import Part, Source
from gbjit.api.matrix.survey import SketchBuilder


def survey(
    source: Source,
    parts: Iterable[Part],
    fields: Mapping[str, Any],
    hess: Any,
    missing: np.float32,
    max_bin: int | None,
) -> SketchBuilder:
    """`fields` and `hess` are for all the rows, and replace those that come with the parts."""
    all_weights = None
    has_weights = any(w is not None for w in (hess, fields["weight"], fields["group_weight"]))
    if source.is_table or (max_bin and has_weights):
        info, _ = source.whole()
        info.set_info(**fields)
        all_weights = _weights(info, hess)
    result = None
    first_row = 0
    kinds = set()
    for number, (batch, info, _, extras) in enumerate(parts):
        with source.blaming(number):
            kinds.add(extras["hess"] is None)
            if len(kinds) > 1:
                raise ValueError("only some of the batches have hess; give it for all, or for none")
            if all_weights is None or (hess is None and extras["hess"] is not None):
                weights = _weights(info, extras["hess"])
            else:
                weights = all_weights[first_row : first_row + batch.n_rows]
            result = result or SketchBuilder(
                batch.n_cols, max_bin, source.n_threads, source.memory.at_once
            )
            result.add(batch, missing, weights if max_bin else None)
        first_row += batch.n_rows
    assert result is not None
    return result


def choose_cuts(survey: SketchBuilder, given: Any, schema: Schema) -> Cuts:
    is_categorical = np.zeros(len(survey.counts), bool)
    is_categorical[schema.categorical] = True
    if not (given is None or isinstance(given, Mapping)):
        return Cuts.from_xgboost(given, is_categorical, schema)
    for j in schema.categorical:
        check_category_signs(survey.least[j], schema, j)
    n_codes = survey.greatest[is_categorical].clip(0, MAX_CATEGORIES).sum()
    if n_codes > max(2 * MAX_CATEGORIES, survey.counts.sum()):
        raise ValueError(
            f"each code up to a feature's greatest gets a bin, which makes {n_codes:,.0f} for only "
            f"{survey.counts.sum():,} values; renumber the categories from 0"
        )
    cuts = Cuts.found(*survey.sketch.quantiles(), survey.greatest, is_categorical, schema)
    return cuts.with_thresholds(given, schema) if given else cuts


def follow_ref(info: MetaInfo, theirs: MetaInfo, cuts: Cuts, given_types: Any) -> None:
    """Give `info` the reference's types, and its names if it has none."""
    if info.n_features != theirs.n_features:
        raise ValueError(f"X has {info.n_features:,} columns, but ref has {theirs.n_features:,}")
    check_same_order(info.feature_names, theirs.feature_names, "feature_names")
    if given_types is not None:
        differs = (np.array(info.feature_types) == "c") != cuts.is_categorical
        if differs.any():
            raise ValueError(
                f"feature_types and ref disagree on whether feature {differs.argmax()} is "
                "categorical; leave it out"
            )
    info.feature_names = info.feature_names or theirs.feature_names
    info.feature_types = theirs.feature_types


def bin_parts(source: Source, parts: Iterable[Part], mappers: BinMappers) -> Binned:
    memory = source.memory
    if source.is_table:
        [part] = parts
        return apply_bins(part.batch, mappers, source.n_threads, memory)
    with memory.shelf() as chunks:
        for number, part in enumerate(parts):
            with source.blaming(number):
                chunks.append(as_chunk(apply_bins(part.batch, mappers, source.n_threads)))
        return Stack(chunks, mappers, memory).join()


def _weights(info: MetaInfo, hess: Any) -> Array | None:
    if hess is None:
        return info.row_weights
    return field_checks.weights("hess", hess, field_checks.Extent(info.n_rows, ROW))
