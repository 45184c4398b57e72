"""Objects whose arguments take effect once, so that an assignment is never left unread."""

from typing import Any, NoReturn

from gbjit.api.inputs.meta_info import FIELDS

_FIELD_OF = {"init_score": "base_margin", "feature_name": "feature_names", "group": "group_ptr"}


class Settled:
    """Refuses a public name that the class lacks. A user's subclass may add its own."""

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self)
        if not (name[0] == "_" or hasattr(kind, name)) and kind.__module__.startswith("gbjit."):
            _refuse(kind, name)
        object.__setattr__(self, name, value)


class FixedOptions:
    """The same, for a class that lists its names in `__slots__`, and is of no use elsewhere."""

    __slots__ = ("__weakref__",)

    def __setattr__(self, name: str, value: Any) -> None:
        try:
            object.__setattr__(self, name, value)
        except AttributeError:
            _refuse(type(self), name)

    def __reduce__(self) -> NoReturn:
        name = type(self).__name__
        raise TypeError(f"a {name} cannot be pickled or copied; make one where it is to run")


def _refuse(kind: type, name: str) -> NoReturn:
    advice = f"a {kind.__name__} takes its options when it is made, so make a new one"
    if (field := _FIELD_OF.get(name, name)) in FIELDS and hasattr(kind, "info"):
        advice = f"set the {kind.__name__}'s info.{field}"
    raise AttributeError(f"{name!r} cannot be set: {advice}") from None
