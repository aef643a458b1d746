"""app.py, synthesized with the suite's helpers, which build no bundles."""

import json
import runpy
import shutil
from contextlib import chdir
from pathlib import Path
from unittest import mock

import tests.conftest  # noqa: F401  (keeps the CDK from the surrounding credentials)
from tests.infra.conftest import new_app  # noqa: F401
from tests.infra.test_stacks import findings

from .conftest import EXAMPLE, ROUTES


def test_the_bot_gets_its_own_notifications_and_only_what_it_uses(new_app, tmp_path):  # noqa: F811
    project = shutil.copytree(EXAMPLE, tmp_path / "bot", ignore=shutil.ignore_patterns(".*"))
    (project / ".build/bot-libraries/python").mkdir(parents=True)
    app = new_app(reviewed=False, agents="colleague", **{"aws:cdk:disable-asset-staging": False})
    with chdir(project), mock.patch("aws_cdk.App", return_value=app):
        runpy.run_path("app.py", run_name="__main__")
    template = json.loads(Path(app.outdir, "SlackBot-dev.template.json").read_text())

    def each(kind):
        resources = template["Resources"].values()
        return [it["Properties"] for it in resources if it["Type"] == f"AWS::{kind}"]

    assert list(findings(template)) == []  # cfn-lint, which would find a circle
    [rule], [role], [function] = each("Events::Rule"), each("IAM::Role"), each("Lambda::Function")
    assert rule["EventPattern"] == {
        "source": ["baton"],
        "detail": {"stage": ["dev"], "tenant": ["slack"], "key": [{"prefix": "slack/"}]},
    }
    code = Path(app.outdir, "asset." + function["Code"]["S3Key"].removesuffix(".zip"))
    shipped = {it.relative_to(code) for it in code.rglob("*") if it.is_file()}
    assert shipped == {it.relative_to(EXAMPLE) for it in EXAMPLE.glob("bot/*.py")}

    statements = [
        it for policy in each("IAM::Policy") for it in policy["PolicyDocument"]["Statement"]
    ]
    granted = {
        action: it["Resource"]
        for it in statements
        for action in ([it["Action"]] if isinstance(it["Action"], str) else it["Action"])
    }
    assert granted.keys() == {
        *("logs:CreateLogStream", "logs:PutLogEvents", "sqs:SendMessage"),
        *("secretsmanager:DescribeSecret", "secretsmanager:GetSecretValue"),
        *("dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem"),
        *("lambda:InvokeFunction", "execute-api:Invoke"),
    }
    assert "*" not in granted.values()
    assert "ManagedPolicyArns" not in role
    ends = {it["Fn::Join"][1][-1] for it in granted["execute-api:Invoke"]}
    assert ends == {f"/{method}{path}" for method, path in ROUTES}
