import json
from dataclasses import dataclass

import pytest

from tests.kit.isolation import ROOT


@dataclass
class Synthesized:
    data: dict
    service: dict

    def of_type(self, kind, name=""):
        """The resources of a type whose logical ids start with `name`."""
        resources = {**self.data["Resources"], **self.service["Resources"]}
        return {
            key: resource
            for key, resource in resources.items()
            if resource["Type"] == f"AWS::{kind}" and key.startswith(name)
        }

    def properties(self, kind, name=""):
        [resource] = self.of_type(kind, name).values()
        return resource["Properties"]


@pytest.fixture(scope="session")
def new_app(tmp_path_factory):
    """Makes CDK apps that cdk-nag checks when they are synthesized."""
    from aws_cdk import App, Validations
    from cdk_nag import AwsSolutionsChecks

    def make(**context):
        usual = json.loads((ROOT / "cdk.json").read_text())["context"]
        quick = {"aws:cdk:disable-asset-staging": True}
        app = App(context=usual | quick | context, outdir=str(tmp_path_factory.mktemp("cdk")))
        Validations.of(app).add_plugins(AwsSolutionsChecks(app))
        return app

    return make


@pytest.fixture(scope="session")
def synthesize(new_app):
    from app import build

    def run(**context):
        app = new_app(**context)
        names = [stack.stack_name for stack in build(app)]
        assembly = app.synth()
        return Synthesized(*(assembly.get_stack_by_name(name).template for name in names))

    return run
