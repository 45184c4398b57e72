"""Features under the names that XGBoost gives to the columns of the same frame."""

import ast


def as_in_xgboost(names: tuple[str, ...]) -> tuple[str, ...]:
    """We name a MultiIndex's column by its tuple, and XGBoost by the tuple's parts with spaces."""
    joined = []
    for name in names:
        if not (parts := _parts(name)):
            return names
        joined.append(" ".join(parts))
    return tuple(joined) if len(set(joined)) == len(names) else names


def _parts(name: str) -> list[str]:
    """Empty unless the name is how Python prints a tuple."""
    try:
        tree = ast.parse(name, mode="eval").body if name.startswith("(") else None
    except (SyntaxError, ValueError, RecursionError):
        return []
    if not isinstance(tree, ast.Tuple) or ast.unparse(tree) != name:
        return []
    return list(map(_text, tree.elts))


def _text(part: ast.expr) -> str:
    if isinstance(part, ast.Call) and part.args:  # such as np.int64(1) or Timestamp('...')
        part = part.args[0]
    return str(part.value) if isinstance(part, ast.Constant) else ast.unparse(part)
