"""The shipped agent, with a schema for its answers."""

from dataclasses import replace

from lambdas.agent import definition

SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
OPTIONS = replace(definition.OPTIONS, output_format={"type": "json_schema", "schema": SCHEMA})
NEEDS_APPROVAL = definition.NEEDS_APPROVAL
