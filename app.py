"""Configuration in, two stacks out. `cdk` runs this; docs/deployment.md lists the settings."""

import sys

from aws_cdk import App, Tags

from infra.bundling import BundleError
from infra.data_stack import DataStack
from infra.service_stack import ServiceStack
from infra.settings import Settings, SettingsError


def build(app: App) -> tuple[DataStack, ServiceStack]:
    settings = Settings.from_context(app.node.get_all_context())
    Tags.of(app).add("baton:stage", settings.stage)
    data = DataStack(app, settings=settings)
    return data, ServiceStack(app, settings=settings, storage=data.storage)


if __name__ == "__main__":
    app = App()
    try:
        build(app)
    except (SettingsError, BundleError) as error:
        sys.exit(f"Baton: {error}")
    app.synth()
