"""Flat Python dicts to and from DynamoDB's wire format, and the actions of a transaction."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from ..errors import CorruptSessionError, UnsupportedFormatError

# An item's `v` is a format that can read it. A function refuses a newer one than it knows.
FIRST_FORMAT, NEWEST_FORMAT = 1, 3

Item = dict[str, Any]
Action = dict[str, dict[str, Any]]
T = TypeVar("T")

_TYPES = {str: "S", bytes: "B", bool: "BOOL", int: "N"}


def to_wire(item: Mapping[str, Any]) -> Item:
    """An attribute whose value is None is left out."""
    return {
        name: {_TYPES[type(value)]: str(value) if type(value) is int else value}
        for name, value in item.items()
        if value is not None
    }


def from_wire(item: Mapping[str, Any]) -> Item:
    return {
        name: int(value) if kind == "N" and value.isdigit() else value
        for name, typed in item.items()
        for kind, value in typed.items()
    }


def require_format(item: Item) -> Item:
    if item.get("v") not in range(FIRST_FORMAT, NEWEST_FORMAT + 1):
        raise UnsupportedFormatError(f"Record {label(item)} has format version {item.get('v')!r}")
    return item


def attribute(item: Item, name: str, kind: type[T], default: T | None = None) -> T:
    value = item.get(name, default)
    if not isinstance(value, kind):
        raise CorruptSessionError(f"Record {label(item)} has no valid {name!r} attribute")
    return value


def label(item: Item) -> str:
    return f"{item['pk']} {item['sk']}"


def expressions(values: Mapping[str, Any], **clauses: str) -> Item:
    """Request parameters for `clauses`, with exactly the `#names` and `:values` that they use."""
    text = " ".join(clauses.values())
    names = {f"#{name}": name for name in re.findall(r"#(\w+)", text)}
    used = to_wire({f":{name}": values[name] for name in re.findall(r":(\w+)", text)})
    parameters = {**clauses, "ExpressionAttributeNames": names, "ExpressionAttributeValues": used}
    return {name: value for name, value in parameters.items() if value}


def put(item: Mapping[str, Any], condition: str = "", **values: Any) -> Action:
    wire = to_wire({"v": FIRST_FORMAT, **item})
    return {"Put": {"Item": wire, **expressions(values, ConditionExpression=condition)}}


def delete(key: Mapping[str, str], condition: str = "", **values: Any) -> Action:
    return {"Delete": {"Key": to_wire(key), **expressions(values, ConditionExpression=condition)}}


def check(key: Mapping[str, str], condition: str, **values: Any) -> Action:
    parameters = expressions(values, ConditionExpression=condition)
    return {"ConditionCheck": {"Key": to_wire(key), **parameters}}


class CopyOf(NamedTuple):
    """For `update`: the value of another attribute if the item has it, or else `otherwise`."""

    attribute: str
    otherwise: Any


def _assignment(name: str, value: Any) -> str:
    if isinstance(value, CopyOf):
        return f"#{name} = if_not_exists(#{value.attribute}, :new_{name})"
    return f"#{name} = :new_{name}"


def update(
    key: Mapping[str, str],
    changes: Mapping[str, Any],
    condition: str,
    *,
    add: Mapping[str, int] | None = None,
    **values: Any,
) -> Action:
    """Set each attribute in `changes`, or remove it where the value is None."""
    sections = {
        "SET": [_assignment(name, value) for name, value in changes.items() if value is not None],
        "REMOVE": [f"#{name}" for name, value in changes.items() if value is None],
        "ADD": [f"#{name} :new_{name}" for name in add or {}],
    }
    text = " ".join(f"{verb} {', '.join(parts)}" for verb, parts in sections.items() if parts)
    for name, value in {**changes, **(add or {})}.items():
        values[f"new_{name}"] = value.otherwise if isinstance(value, CopyOf) else value
    parameters = expressions(values, UpdateExpression=text, ConditionExpression=condition)
    return {"Update": {"Key": to_wire(key), **parameters}}
