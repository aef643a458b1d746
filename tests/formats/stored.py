"""Copies of a table and a bucket, as an earlier release's own code wrote them."""

import base64
import json
from pathlib import Path


def load(copy, dynamodb, s3, name):
    """Put a copy into the table and the bucket called `name`, and return the copy."""

    def binary(value):
        return {"B": base64.b64decode(value["B"])} if "B" in value else value

    text = Path(__file__).with_name(f"{copy}.json").read_text()
    stored = json.loads(text, object_hook=binary)
    for item in stored["items"]:
        dynamodb.put_item(TableName=name, Item=item)
    for key, body in stored["objects"].items():
        s3.put_object(Bucket=name, Key=key, Body=base64.b64decode(body))
    return stored


def cut_to(new, old):
    """`new`, less the fields that `old` lacks: /v1 may gain fields, and may change none."""
    if isinstance(new, dict) and isinstance(old, dict):
        if "schedule_id" in old and old.get("agent", "") is None:  # it now shows its agent's name
            new = new | {"agent": None if new["agent"] == "default" else new["agent"]}
        return {name: cut_to(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(cut_to, new, old))
    return new
