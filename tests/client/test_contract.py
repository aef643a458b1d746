"""The client is written apart from the server. This keeps the two in step."""

import json
from pathlib import Path

import generate_models
from baton_client import _transport, models, session
from lambdas.api.openapi import document
from lambdas.service import schemas

DOCUMENT = json.loads(document())


def test_the_models_are_those_that_the_document_gives():
    assert Path(models.__file__).read_text().strip() == generate_models.source().strip()


def test_the_limits_that_the_client_acts_on_are_the_servers():
    upload = DOCUMENT["components"]["schemas"]["NewUpload"]
    assert upload["properties"]["size"]["maximum"] == session.MAX_FILE_BYTES
    assert schemas.MAX_BODY_BYTES == _transport.MAX_BODY_BYTES
