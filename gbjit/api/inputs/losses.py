"""What another library's data file cannot hold. It is written only if the user accepts that."""

from collections.abc import Mapping, Sequence

from gbjit.api.inputs.origin import Origin, marked_number
from gbjit.api.inputs.schema import Levels, Schema


def refuse(lost: Sequence[str], holder: str, keeper: str) -> None:
    if lost:
        raise ValueError(
            f"{holder} cannot hold {', '.join(lost)}; {keeper} keeps everything, or pass "
            "exact=False to accept the loss"
        )


def lost_levels(dropped: Mapping[int, Levels], names: tuple[str, ...] | None) -> list[str]:
    """The codes stay, so levels that equal their codes are no loss."""
    columns = sorted(j for j, own in dropped.items() if own != tuple(range(len(own))))
    if not columns:
        return []
    more = f" and {len(columns) - 1:,} more" if len(columns) > 1 else ""
    column = Schema(names).describe(columns[0])
    return [f"the categories' levels in {column}{more} (later data must hold codes)"]


def lost_file_options(
    origin: Origin, names: tuple[str, ...] | None, keeps_label: bool
) -> list[str]:
    """List the options without which a later text file would be read otherwise.

    `keeps_label` is whether the format records the label's place, which names can also tell.
    """
    text, csv, table, libsvm = (
        origin.file_options.get(section, {}) for section in ("text", "csv", "table", "libsvm")
    )
    places = table.get("places", {})
    label_is_first = places.get("label_column", []) in ([], [0])
    matters = {
        "na_values": csv.get("na_values") or origin.markers,
        "decimal": csv.get("decimal") == ",",
        "header": csv.get("header") and any(marked_number(n) is not None for n in names or ()),
        "skip_rows": text.get("skipped_numbers"),
        "label_column": not (label_is_first or keeps_label or names),
        "weight_column": places.get("weight_column"),
        "group_column": places.get("group_column"),
        "indexing_mode": libsvm.get("indexing_mode"),
        "label:weight": libsvm.get("has_weights"),
    }
    return [f"how later text files are to be read ({name})" for name in matters if matters[name]]
