"""The function that holds a connection open. Python's runtime cannot, so it runs a web server."""

from aws_cdk import Aws, Duration
from aws_cdk import aws_apigateway as apigateway
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from infra.functions.base import baton_function
from infra.settings import Settings

ROUTES = (
    ("GET", "/v1/sessions/{session_id}/turns/{turn_id}/stream"),
    ("POST", "/v1/sessions/{session_id}/warm"),
    ("POST", "/v1/agui/{agent}"),
    ("POST", "/v1/mcp/{agent}"),
    ("GET", "/v1/mcp/{agent}"),  # for the 405 that tells a client that no stream is on offer
)
_LONGEST = Duration.minutes(15)
# Lambda Web Adapter, which AWS publishes as a layer in each region.
_ADAPTER_ACCOUNT = "753240598075"
_ADAPTERS = {"arm64": "LambdaAdapterLayerArm64:27", "x86_64": "LambdaAdapterLayerX86:27"}


class Stream(Construct):
    def __init__(self, scope: Construct, id: str, *, settings: Settings) -> None:
        super().__init__(scope, id)
        publisher = f"arn:{Aws.PARTITION}:lambda:{Aws.REGION}:{_ADAPTER_ACCOUNT}"
        adapter = f"{publisher}:layer:{_ADAPTERS[settings.architecture]}"
        self.function = baton_function(
            self,
            "stream",
            settings,
            handler="lambdas/stream/run.sh",
            layers=[lambda_.LayerVersion.from_layer_version_arn(self, "Adapter", adapter)],
            environment={
                "AWS_LAMBDA_EXEC_WRAPPER": "/opt/bootstrap",
                "AWS_LWA_INVOKE_MODE": "response_stream",
                "AWS_LWA_PORT": "8080",
                "AWS_LWA_READINESS_CHECK_PROTOCOL": "tcp",
            },
            memory_size=settings.stream_memory_mib,
            timeout=_LONGEST,
            # Lambda does not tell it when its client leaves, so reconnects can pile up.
            reserved_concurrent_executions=settings.max_concurrent_streams,
        )
        self.integration = apigateway.LambdaIntegration(
            self.function,
            allow_test_invoke=False,
            response_transfer_mode=apigateway.ResponseTransferMode.STREAM,
            timeout=_LONGEST,
        )
