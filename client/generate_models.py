"""Writes baton_client/models.py from docs/openapi.json. `make openapi` runs it."""

import json
import re
from pathlib import Path
from typing import Any

from datamodel_code_generator import DataModelType, Formatter, InputFileType, generate

HERE = Path(__file__).parent
_NAMES = {
    "AgentView": "Agent",
    "ConnectionView": "Connection",
    "LastRun": "Run",
    "PostedPrompt": "Prompt",
    "ScheduleView": "Schedule",
    "TurnView": "Turn",
}
_BASES = {
    "SessionDetail": "SessionView",
    "TurnMessage": "Message",
    "UsageRow": "Spend",
    "WaitingTurn": "Turn",
}
_BY_HAND = {"Content", "Event", "GroupBy", "Model", "Period", "Rating", "Status", "WhenBusy"}
# Pages are unwrapped, and backups stay plain JSON.
_UNUSED = (
    r"Page_.*|EntryPage|Problem|.+(Event|Data)"
    r"|Copied.*|Pack|SessionBackup|Restored|Conflicts|Item|Tenant"
)
_HEADER = '''"""What the API answers with. `make openapi` generates this file, so do not edit it."""

# ruff: noqa
# fmt: off
''' + "".join(f"from baton_client._base import {it} as {it}\n" for it in sorted(_BY_HAND))


def _open_ended(value: dict[str, Any]) -> dict[str, Any]:
    """A newer server may add a field, or another choice of value."""
    if name := value.get("$ref", "").rpartition("/")[2]:
        return value | {"$ref": f"#/$defs/{_NAMES.get(name, name)}"}
    if choices := value.pop("enum", None):
        value.setdefault("description", ", ".join(f"`{each}`" for each in choices))
    if isinstance(value.get("title"), str):
        del value["title"]
    if "properties" in value and value.get("additionalProperties"):
        del value["additionalProperties"]
    return value


def source() -> str:
    document = json.loads((HERE.parent / "docs/openapi.json").read_bytes(), object_hook=_open_ended)
    replies = {
        _NAMES.get(name, name): schema
        for name, schema in document["components"]["schemas"].items()
        if schema.get("additionalProperties", True)  # a request takes no other fields
        and not (name in _BY_HAND or re.fullmatch(_UNUSED, name))
    }
    replies |= {name: {"type": "object"} for name in _BY_HAND}
    for name, base in _BASES.items():
        schema, inherited = replies[name], replies[base]["properties"]
        schema["allOf"] = [{"$ref": f"#/$defs/{base}"}]
        schema["properties"] = {
            k: it for k, it in schema["properties"].items() if k not in inherited
        }
        schema["required"] = [it for it in schema["required"] if it not in inherited]
    return str(
        generate(
            json.dumps({"$defs": replies}),
            input_file_type=InputFileType.JsonSchema,
            output_model_type=DataModelType.PydanticV2BaseModel,
            base_class="baton_client._base.Model",
            custom_file_header=_HEADER,
            disable_future_imports=True,
            formatters=[Formatter.BUILTIN],
            settings_path=HERE.parent,
            skip_root_model=True,
            strict_nullable=True,
            type_overrides={name: f"baton_client._base.{name}" for name in _BY_HAND},
            use_double_quotes=True,
            use_field_description=True,
            use_schema_description=True,
            use_single_line_docstring=True,
        )
    )


if __name__ == "__main__":
    (HERE / "baton_client/models.py").write_text(source().strip() + "\n")
