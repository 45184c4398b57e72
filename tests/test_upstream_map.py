"""Each name in the gbjit and Notes columns of docs/reference/upstream.md is part of the public API.

The page writes them as Python expressions in which a class stands for one of its instances.
"""

import ast
import importlib
import inspect
import re
import typing
from pathlib import Path

import numpy as np
import pytest

import gbjit as gb

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "upstream.md"
TABLE = re.compile(r"^\| Upstream \| gbjit \| Notes \|\n[-|]+\n((?:\|.*\n)+)", re.M)
NO_NAME = "None needed"
MODULES = "dask", "kernels"
FOREIGN = {"np": np, "len": len, "max": max, "next": next}
PLACEHOLDERS = {"X", "batches", "path", "i"}  # arguments that no parameter is named after


class UnknownNameError(Exception):
    pass


def rows():
    lines = "".join(TABLE.findall(PAGE.read_text("utf-8"))).splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def spans(cell):
    return re.findall(r"`([^`]+)`", cell)


def require(holds, message):
    if not holds:
        raise UnknownNameError(message)


def check(text):
    """`f(name=)` is short for a call with that keyword."""
    resolve(ast.parse(re.sub(r"=(?=[,)])", "=...", text), mode="eval").body)


def resolve(node):
    match node:
        case ast.Name(name) if name in FOREIGN:
            return FOREIGN[name]
        case ast.Name(name) if name in MODULES:
            return importlib.import_module(f"gbjit.{name}")
        case ast.Name(name):
            return member(gb, name)
        case ast.Attribute(owner, name):
            return member(resolve(owner), name)
        case ast.Call(function, arguments, keywords):
            check_call(resolve(function), arguments, [keyword.arg for keyword in keywords])
        case ast.Subscript(owner):
            require(hasattr(resolve(owner), "__getitem__"), f"{ast.unparse(owner)} has no items")
        case ast.Compare(left, _, [right]) | ast.BinOp(left, _, right):
            resolve(left)
            resolve(right)
        case _:
            require(isinstance(node, ast.Constant), f"cannot check {ast.unparse(node)}")
    return None


def member(owner, name):
    if inspect.ismodule(owner):
        require(name in owner.__all__, f"{owner.__name__} does not export {name}")
        return getattr(owner, name)
    require(inspect.isclass(owner), f"{name} must be named after its class")
    require(not name.startswith("_"), f"{name} is private")
    require(hasattr(owner, name), f"{owner.__name__} has no {name}")
    return getattr(owner, name)


def check_call(function, arguments, keywords):
    if not getattr(function, "__module__", "").startswith("gbjit"):
        for value in map(resolve, arguments):
            if function is len and inspect.isclass(value):
                require(hasattr(value, "__len__"), f"{value.__name__} has no length")
        return
    parameters = dict(inspect.signature(function).parameters)
    parameters.pop("self", None)
    positional = [name for name, p in parameters.items() if p.kind == p.POSITIONAL_OR_KEYWORD]
    require(len(arguments) <= len(positional), f"{function.__name__} takes fewer arguments")
    for argument, name in zip(arguments, positional, strict=False):
        if isinstance(argument, ast.Name) and argument.id not in PLACEHOLDERS:
            require(argument.id == name, f"{function.__name__} takes {name}, not {argument.id}")
    for name in keywords:
        require(name in keywords_of(function, parameters), f"{function.__name__} takes no {name}")


def keywords_of(function, parameters):
    """With `**kwargs`, only the names that the function goes on to accept."""
    names = {name for name, p in parameters.items() if p.kind != p.VAR_KEYWORD}
    if function is gb.MetaInfo.set_info:
        return names | {name for name, own in vars(gb.MetaInfo).items() if hasattr(own, "axis")}
    for name in parameters.keys() - names:
        for typed_dict in typing.get_args(parameters[name].annotation):
            names |= getattr(typed_dict, "__annotations__", {}).keys()
    return names


@pytest.mark.parametrize("row", rows(), ids=lambda row: spans(row[0])[0])
def test_a_row_names_what_exists_or_gives_a_reason(row):
    _, names, notes = row
    assert notes if names == NO_NAME else names == ", ".join(f"`{s}`" for s in spans(names)) != ""
    for text in spans(names):
        check(text)
    for text in spans(notes):
        if text not in re.findall(r"(\w+)=[,)]", names):  # a note may explain one of its keywords
            check(text)


def test_no_table_is_overlooked():
    _, maps = PAGE.read_text("utf-8").split("\n## XGBoost\n")
    assert len(rows()) == len(re.findall(r"^\| (?!Upstream)", maps, re.M)) > 100


@pytest.mark.parametrize(
    "text",
    [
        "Matrix",
        "api",
        "kernels.histogram",
        "Dataset.num_data",
        "Dataset._table",
        "Dataset.info.label",
        "Dataset(max_bins=)",
        "Dataset(path, label_col=)",
        "Dataset(file_options=)",
        "Dataset(X, label, weight)",
        "Dataset.split(threshold, feature)",
        "MetaInfo.set_info(labels=)",
        "MetaInfo.groups is not None",
        "MetaInfo[i]",
        "len(MetaInfo)",
        "len(MetaInfo.groups) - 1",
        "np.diff(Dataset.offsets)",
        "[Dataset]",
    ],
)
def test_a_wrong_name_is_noticed(text):
    with pytest.raises(UnknownNameError):
        check(text)
