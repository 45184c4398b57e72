"""How a booster's leaves were fitted, so that it, or another library, can refit them."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from gbjit.api.boosting.names import NOISES, OBJECTIVES
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_choice, as_flag, as_integer, as_real

_CHOICES = {
    "objective": (*dict.fromkeys(OBJECTIVES.values()), "custom"),
    "aft_loss_distribution": NOISES,
}


class Fitting(NamedTuple):
    """LightGBM's parameters, under its names, but for the last field."""

    objective: str
    learning_rate: float
    lambda_l1: float
    lambda_l2: float
    max_delta_step: float
    sigmoid: float
    scale_pos_weight: float
    is_unbalance: bool
    lambdarank_norm: bool
    lambdarank_truncation_level: int
    label_gain: tuple[float, ...]
    # Files up to version 5 lack the rest.
    lambdarank_position_bias_regularization: float = 0.0
    objective_seed: int = 5
    reg_sqrt: bool = False
    alpha: float = 0.9
    fair_c: float = 1.0
    poisson_max_delta_step: float = 0.7
    tweedie_variance_power: float = 1.5
    linear_lambda: float = 0.0
    monotone_constraints: tuple[float, ...] = ()
    aft_loss_distribution: str = "normal"
    aft_loss_distribution_scale: float = 1.0
    has_own_leaves: bool = False  # from the hook `stats` or `leaf_values`

    @classmethod
    def of(cls, parameters: Parameters, monotone: Array | None) -> Self:
        given = vars(parameters) | parameters.grower
        record = {name: 0 if given.get(name) is None else given[name] for name in PARAMETERS}
        record["monotone_constraints"] = () if monotone is None else monotone.tolist()
        is_custom = callable(parameters.objective)
        return cls.from_record(record | ({"objective": "custom"} if is_custom else {}))

    @property
    def for_refit(self) -> dict[str, Any]:
        """The parameters. A refit by the named objective would undo what a hook did."""
        named = {name: getattr(self, name) for name in PARAMETERS}
        return named | ({"objective": "custom"} if self.has_own_leaves else {})

    def to_record(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in self._asdict().items()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        checks: dict[Any, Any] = {
            str: lambda name, value: as_choice(name, value, _CHOICES[name]),
            float: as_real,
            bool: as_flag,
            int: as_integer,
            tuple[float, ...]: lambda name, values: tuple(as_real(name, v) for v in values),
        }
        record = {**cls._field_defaults, **record}
        return cls(
            *(checks[kind](name, record[name]) for name, kind in cls.__annotations__.items())
        )


PARAMETERS = Fitting._fields[:-1]
