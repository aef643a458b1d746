"""DynamoDB actions from plain Python values, for the items that are outside any session.

Pass an action to `table().write`, or several to `table().transact`, which fill in the table's name
and retry. Each keyword argument is the value of the `:name` in an expression. A number must be an
`int` or a `Decimal`. `names` gives the attribute that each `#name` stands for.
"""

from collections.abc import Mapping
from typing import Any

from boto3.dynamodb.types import TypeSerializer

Action = dict[str, dict[str, Any]]
Item = Mapping[str, Any]


def typed(item: Item) -> dict[str, Any]:
    """`item` in DynamoDB's wire format."""
    return {name: TypeSerializer().serialize(value) for name, value in item.items()}


def put(item: Item, condition: str = "", /, **values: Any) -> Action:
    return _action("Put", values, Item=typed(item), ConditionExpression=condition)


def delete(key: Item, condition: str = "", /, names: Item | None = None, **values: Any) -> Action:
    clauses = {"ConditionExpression": condition, "ExpressionAttributeNames": names}
    return _action("Delete", values, Key=typed(key), **clauses)


def check(key: Item, condition: str, /, **values: Any) -> Action:
    return _action("ConditionCheck", values, Key=typed(key), ConditionExpression=condition)


def update(
    key: Item, expression: str, condition: str = "", /, names: Item | None = None, **values: Any
) -> Action:
    clauses = {"UpdateExpression": expression, "ConditionExpression": condition}
    return _action("Update", values, Key=typed(key), ExpressionAttributeNames=names, **clauses)


def _action(verb: str, values: Item, **parameters: Any) -> Action:
    parameters["ExpressionAttributeValues"] = typed({f":{name}": it for name, it in values.items()})
    return {verb: {name: value for name, value in parameters.items() if value}}
