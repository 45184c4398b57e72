"""How a booster's leaves were fitted, so that another library can refit them or add to them."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from gbjit.api.boosting.names import OBJECTIVES
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.scalars import as_choice, as_flag, as_integer, as_real

_OBJECTIVES = (*dict.fromkeys(OBJECTIVES.values()), "custom")


class Fitting(NamedTuple):
    """LightGBM's parameters, under its names."""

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

    @classmethod
    def of(cls, parameters: Parameters) -> Self:
        given = vars(parameters) | parameters.grower
        record = {name: 0 if given.get(name) is None else given[name] for name in cls._fields}
        is_custom = callable(parameters.objective)
        return cls.from_record(record | ({"objective": "custom"} if is_custom else {}))

    def to_record(self) -> dict[str, Any]:
        return self._asdict() | {"label_gain": list(self.label_gain)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        checks: dict[Any, Any] = {
            str: lambda name, value: as_choice(name, value, _OBJECTIVES),
            float: as_real,
            bool: as_flag,
            int: as_integer,
            tuple[float, ...]: lambda name, values: tuple(as_real(name, v) for v in values),
        }
        return cls(
            *(checks[kind](name, record[name]) for name, kind in cls.__annotations__.items())
        )
