"""The CDK app: Baton's two stacks, and a third for the bot."""

import sys
from pathlib import Path

from aws_cdk import App, CfnOutput, Duration, RemovalPolicy, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_secretsmanager as secretsmanager

from baton.cdk import Baton, build, plain_errors

HERE = Path(__file__).resolve().parent
TENANT = "slack"
# `baton.caller_policy` would also let the bot erase tenants, and replace secrets and connections.
ROUTES = [
    ("POST", "/v1/sessions"),
    ("POST", "/v1/sessions/*/turns"),
    ("POST", "/v1/sessions/*/turns/*/approval"),
    ("POST", "/v1/uploads"),
    ("PUT", "/v1/sessions/*/files/*"),
    ("GET", "/v1/sessions/*/files/*"),
    ("GET", "/v1/sessions/*/events"),
    ("GET", "/v1/sessions/*/turns*"),
]


def add_bot(app: App, baton: Baton) -> None:
    stage = app.node.get_context("stage")
    stack = Stack(app, f"SlackBot-{stage}")
    secret = secretsmanager.Secret.from_secret_name_v2(stack, "Secret", f"slack-bot/{stage}")
    posted = dynamodb.Table(
        stack,
        "Posted",
        partition_key=dynamodb.Attribute(name="id", type=dynamodb.AttributeType.STRING),
        time_to_live_attribute="expiration",
        billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
        removal_policy=RemovalPolicy.DESTROY,
    )
    log = logs.LogGroup(stack, "Log", retention=logs.RetentionDays.ONE_MONTH)
    role = iam.Role(stack, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
    libraries = lambda_.Code.from_asset(str(HERE / ".build/bot-libraries"))
    bot = lambda_.Function(
        stack,
        "Bot",
        # The Python that the libraries were installed for.
        runtime=lambda_.Runtime(f"python3.{sys.version_info.minor}", lambda_.RuntimeFamily.PYTHON),
        architecture=lambda_.Architecture.ARM_64,
        code=lambda_.Code.from_asset(str(HERE), exclude=["*", ".*", "!bot", "!bot/*.py"]),
        layers=[lambda_.LayerVersion(stack, "Libraries", code=libraries)],
        handler="bot.handler.handler",
        memory_size=1769,  # a whole CPU, since a cold start counts towards Slack's 3 seconds
        timeout=Duration.minutes(2),
        dead_letter_queue_enabled=True,
        role=role,
        log_group=log,
        environment={
            "BATON_URL": baton.url,
            "BATON_TENANT": TENANT,
            "SLACK_SECRET": secret.secret_name,
            "POSTED_TABLE": posted.table_name,
        },
    )

    log.grant_write(bot)
    secret.grant_read(bot)
    posted.grant(bot, *(f"dynamodb:{it}Item" for it in ("Get", "Put", "Update", "Delete")))
    live = baton.api.deployment_stage.stage_name
    routes = [baton.api.arn_for_execute_api(method, path, live) for method, path in ROUTES]
    bot.add_to_role_policy(iam.PolicyStatement(actions=["execute-api:Invoke"], resources=routes))
    # For Bolt's lazy listeners. In the role's own policy, this would be a circular dependency.
    itself = iam.PolicyStatement(actions=["lambda:InvokeFunction"], resources=[bot.function_arn])
    iam.Policy(stack, "InvokeItself", roles=[role], statements=[itself])

    ours = {"stage": [stage], "tenant": [TENANT], "key": events.Match.prefix("slack/")}
    pattern = events.EventPattern(source=["baton"], detail=ours)
    events.Rule(stack, "Replies", event_pattern=pattern, targets=[targets.LambdaFunction(bot)])
    url = bot.add_function_url(auth_type=lambda_.FunctionUrlAuthType.NONE)  # Slack signs instead
    CfnOutput(stack, "RequestUrl", value=url.url)


if __name__ == "__main__":
    with plain_errors():
        app = App()
        add_bot(app, build(app, agent="agent"))
        app.synth()
