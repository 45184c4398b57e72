"""LightGBM's Dataset: a recipe, which becomes a `gbjit.Dataset` when it is first needed.

Pickles name this module, so it must keep its path.
"""

import copy
import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.loop import replaced
from gbjit.api.boosting.parameters import check_binning, dataset_options, same
from gbjit.api.common.notices import notify
from gbjit.api.common.versions import check_version, stamped
from gbjit.api.dataset import dataset as core
from gbjit.api.dataset import files
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.inputs.readers import is_path
from gbjit.api.inputs.selection import as_indices, is_auto
from gbjit.api.integrations.lightgbm import fields, parameters, tables
from gbjit.api.integrations.lightgbm.errors import as_lightgbm_errors
from gbjit.api.integrations.lightgbm.parameters import OF_DATASETS, Params, main_name


class Dataset:
    """As `lightgbm.Dataset`. `to_gbjit()` gives the `gbjit.Dataset` behind it."""

    def __init__(
        self, data: Any, label: Any = None, reference: "Dataset | None" = None, weight: Any = None,
        group: Any = None, init_score: Any = None, feature_name: Any = "auto",
        categorical_feature: Any = "auto", params: Params | None = None,
        free_raw_data: bool = True, position: Any = None,
    ) -> None:  # fmt: skip
        self.data, self.label, self.reference, self.weight = data, label, reference, weight
        self.group, self.init_score, self.position = group, init_score, position
        self.feature_name, self.categorical_feature = feature_name, categorical_feature
        self.params, self.free_raw_data = copy.copy(params), free_raw_data
        self.used_indices: list[int] | None = None
        self.version = 0  # it rises when a field is set
        self._built: core.Dataset | None = None
        self._keeps_values = False  # for linear leaves, or for a model with other bins

    def construct(self) -> Self:
        if self._built is None:
            built = self._build()
            for name in fields.NAMES:
                if getattr(self, name) is not None:
                    fields.write(built.info, name, getattr(self, name))
            self._hold(built)
            self.data = None if self.free_raw_data else self.data
        return self

    def to_gbjit(self) -> core.Dataset:
        return self.construct()._constructed("to_gbjit")

    @property
    def info(self) -> MetaInfo:
        """That of `to_gbjit()`, for fields that LightGBM lacks."""
        return self.to_gbjit().info

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        levels = {} if self._built is None else self._built._binning.levels
        return [list(levels[j]) for j in sorted(levels)] or None

    def create_valid(
        self, data: Any, label: Any = None, weight: Any = None, group: Any = None,
        init_score: Any = None, params: Params | None = None, position: Any = None,
    ) -> "Dataset":  # fmt: skip
        return Dataset(
            data, label, self, weight, group, init_score, params=params,
            free_raw_data=self.free_raw_data, position=position,
        )  # fmt: skip

    def subset(self, used_indices: Iterable[int], params: Params | None = None) -> "Dataset":
        part = self.create_valid(None, params=self.params if params is None else params)
        part.feature_name, part.categorical_feature = self.feature_name, self.categorical_feature
        rows = np.asarray(used_indices if hasattr(used_indices, "__array__") else [*used_indices])
        part.used_indices = np.sort(np.flatnonzero(rows) if rows.dtype == bool else rows).tolist()
        return part

    def add_features_from(self, other: "Dataset") -> Self:
        ours, theirs = (ds._constructed("add_features_from") for ds in (self, other))
        if ours.feature_names and theirs.feature_names:
            info = theirs.info.copy()
            info.feature_names = fields.apart(theirs.feature_names, ours.feature_names)
            if info.feature_names != theirs.feature_names:
                theirs = core.Dataset._of(
                    theirs._contents._replace(info=info, column_names=None), None
                )
        self._hold(ours.add_features_from(theirs))
        self.data, self.categorical_feature = tables.side_by_side(self.data, other.data), "auto"
        return self

    @as_lightgbm_errors()
    def save_binary(self, filename: str | os.PathLike[str]) -> Self:
        """If LightGBM's format would lose something, the file is in gbjit's, with a warning."""
        built = self.to_gbjit()
        try:
            built.save_binary(filename)
        except ValueError as error:
            built.save(filename)
            cause = str(error).partition(";")[0]  # the advice is for gbjit's own Dataset
            notify(f"{filename} has gbjit's format, which LightGBM cannot read, since {cause}")
        return self

    def num_data(self) -> int:
        return self._constructed("num_data").n_rows

    def num_feature(self) -> int:
        return self._constructed("num_feature").n_features

    def feature_num_bin(self, feature: int | str) -> int:
        built = self._constructed("feature_num_bin")
        j = self.feature_name.index(feature) if isinstance(feature, str) else feature
        if not 0 <= j < built.n_features:
            raise ValueError(f"feature {j} is out of range for {built.n_features:,} features")
        return built.bin_mappers[j].n_bins

    def get_params(self) -> Params:
        return {k: v for k, v in (self.params or {}).items() if main_name(k) in OF_DATASETS}

    def get_feature_name(self) -> list[str]:
        built = self._constructed("get_feature_name")
        return fields.spelled(built.feature_names, built.n_features)

    def get_data(self) -> Any:
        self._constructed("get_data")
        if self.data is None and self.used_indices is not None and self.reference is not None:
            self.data = tables.rows_of(self.reference.get_data(), self.used_indices)
        if self.data is None:
            raise ValueError("the raw data is gone; build the Dataset with free_raw_data=False")
        return self.data

    def get_ref_chain(self, ref_limit: int = 100) -> "set[Dataset]":
        chain: set[Dataset] = set()
        link: Dataset | None = self
        while link is not None and link not in chain and len(chain) < ref_limit:
            chain.add(link)
            link = link.reference
        return chain

    def get_field(self, field_name: str) -> Any:
        return fields.read(self._constructed("get_field").info, field_name)

    def set_field(self, field_name: str, data: Any) -> Self:
        built = self._constructed("set_field")
        fields.write(built.info, field_name, data)
        self._hold(built)
        return self

    def get_label(self) -> Any:
        return self._get("label")

    def get_weight(self) -> Any:
        return self._get("weight")

    def get_init_score(self) -> Any:
        return self._get("init_score")

    def get_group(self) -> Any:
        return self._get("group")

    def get_position(self) -> Any:
        return self._get("position")

    def set_label(self, label: Any) -> Self:
        return self._set("label", label)

    def set_weight(self, weight: Any) -> Self:
        is_even = weight is not None and (as_numbers("weight", weight) == 1).all()
        return self._set("weight", None if is_even else weight)

    def set_init_score(self, init_score: Any) -> Self:
        return self._set("init_score", init_score)

    def set_group(self, group: Any) -> Self:
        return self._set("group", group)

    def set_position(self, position: Any) -> Self:
        return self._set("position", position)

    def set_feature_name(self, feature_name: Any) -> Self:
        if feature_name is not None and not is_auto(feature_name):
            self.feature_name = feature_name
            if self._built is not None:
                self._built.info.feature_names = feature_name
                self._hold(self._built)
        return self

    def set_categorical_feature(self, categorical_feature: Any) -> Self:
        if not (
            is_auto(categorical_feature) or same(categorical_feature, self.categorical_feature)
        ):
            self._start_over("categorical_feature cannot change")
            self.categorical_feature = categorical_feature
        return self

    def set_reference(self, reference: "Dataset") -> Self:
        if not self.get_ref_chain() & check_dataset(reference, "reference").get_ref_chain():
            if self._built is None or not reference.to_gbjit().check_align(self._built):
                self._start_over("the reference cannot change")
            self.reference = reference
        return self

    def __repr__(self) -> str:
        built = "not constructed" if self._built is None else repr(self._built)[10:-1]
        return f"<lightgbm.Dataset: {built}>"

    def __copy__(self) -> Self:
        """Setting a field of one leaves the other as it is."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), params=copy.copy(self.params), _built=copy.copy(self._built))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return stamped(attributes=dict(vars(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state)
        vars(self).update(state["attributes"])

    @classmethod
    def _of(cls, built: core.Dataset) -> Self:
        ds = cls(None)
        ds._hold(built)
        return ds

    def _hold(self, built: core.Dataset) -> None:
        self._built, self.version = built, self.version + 1
        for name in fields.NAMES:
            setattr(self, name, fields.as_given(built.info, name))
        self._names = built.feature_names
        self.feature_name = self.get_feature_name()

    @as_lightgbm_errors()
    def _build(self) -> core.Dataset:
        given = parameters.for_training(self.params)
        self._keeps_values |= bool(given.get("linear_tree"))
        options: Params = {"n_threads": parameters.threads_in(given)}
        if self.reference is not None:
            options["reference"] = whole = check_dataset(self.reference, "reference").to_gbjit()
            self._keeps_values |= whole._raw is not None
            self.params = replaced(self.reference.get_params(), self.params or {})
            if self.used_indices is not None:
                return whole.subset(as_indices("row", self.used_indices, whole.n_rows))
        elif is_path(self.data) and files.is_binary(self.data):  # it has its bins
            options |= dataset_options(given)
        else:
            options |= parameters.for_binning(self.params)
        if self.reference is None and not is_auto(listed := self.categorical_feature):
            options["categorical_feature"] = () if listed is None else listed
        if self.data is None:
            raise ValueError("the Dataset has no data")
        if is_path(self.data):
            options |= parameters.for_files(self.params)
        names = self.feature_name
        if self.version and names == fields.spelled(self._names, len(names)):  # it was built before
            names = self._names
        return core.Dataset(
            tables.readable(self.data), feature_name="auto" if names is None else names,
            label=None if self.label is None else fields.as_label(self.label),
            free_raw_data=not self._keeps_values, **options,
        )  # fmt: skip

    def _for_training(self, params: Mapping[str, Any], earlier: Booster | None) -> core.Dataset:
        """As in LightGBM, the parameters of training reach the bins, if those can still change."""
        given = parameters.for_training(params)
        if self._built is not None and self.used_indices is None and self.reference is None:
            try:
                check_binning(given, self._built)
            except ValueError as error:
                self._start_over(str(error))
        if self._built is None:
            self.params = replaced(self.params or {}, params)
        if given.get("linear_tree") or not self._has_bins_of(earlier):
            self._keep_values()
        if self._built is None and self.used_indices is not None and self.reference is not None:
            self.reference._for_training(params, earlier)
        try:
            return self.to_gbjit()
        finally:  # the rest are this call's alone
            self.params = self.get_params() | self._filter_size()

    def _filter_size(self) -> Params:
        own = (self.params or {}).items()
        return {name: value for name, value in own if main_name(name) == "min_data_in_leaf"}

    def _for_validation(self, trained: "Dataset", earlier: Booster | None) -> core.Dataset:
        bins = trained.to_gbjit()
        if self._built is not None and not bins.check_align(self._built) and self.reference:
            self._start_over("the validation set has other bins than the training set")
        if trained._keeps_values or not self._has_bins_of(earlier):
            self._keep_values()
        bins._binning.check_aligned(self.to_gbjit()._binning, "the validation set")
        return self.to_gbjit()

    def _has_bins_of(self, model: Booster | None) -> bool:
        binnings = {id(m.data.binning): m.data.binning for m in model._members} if model else {}
        try:
            for binning in binnings.values():
                binning.check_aligned(self._constructed("")._binning, "")
        except ValueError:
            return False
        return True

    def _keep_values(self) -> None:
        """If it cannot, whatever needs them will say so."""
        self._keeps_values = True
        if self.used_indices is not None and self.reference is not None:
            self.reference._keep_values()
        if self._built is not None and self._built._raw is None and self._has_source:
            self._built = None

    @property
    def _has_source(self) -> bool:
        if self.used_indices is not None and self.reference is not None:
            return self.reference._built is None or self.reference._has_source
        return self.data is not None

    def _start_over(self, reason: str) -> None:
        if self._built is not None and not self._has_source:
            raise ValueError(f"{reason}. To be binned anew, a Dataset needs free_raw_data=False")
        self._built = None

    def _constructed(self, action: str) -> core.Dataset:
        if self._built is None:
            raise ValueError(f"{action} needs the Dataset's bins; call construct() first")
        return self._built

    def _get(self, name: str) -> Any:
        if getattr(self, name) is None:
            info = self._constructed(f"get_{name}").info
            return fields.read(info, name) if name == "label" else fields.as_given(info, name)
        return getattr(self, name)

    def _set(self, name: str, value: Any) -> Self:
        if self._built is not None:
            return self.set_field(name, value)
        setattr(self, name, value)
        return self


def check_dataset(ds: Any, name: str) -> Dataset:
    if not isinstance(ds, Dataset):
        kind = f"{type(ds).__module__}.{type(ds).__name__}".removeprefix("builtins.")
        raise TypeError(f"{name} must be a gbjit.lightgbm.Dataset, not {kind}")
    return ds
