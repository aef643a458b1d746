"""The REST API and the function behind it."""

import json
from http import HTTPStatus

from aws_cdk import Duration
from aws_cdk import aws_apigateway as apigateway
from aws_cdk import aws_iam as iam
from constructs import Construct

from infra.functions import baton_function, service_name
from infra.queues import Queues
from infra.review import acknowledge, acknowledge_wildcard
from infra.settings import Settings
from infra.storage import Storage

_Type = apigateway.ResponseType
_GATEWAY_ERRORS = (
    (_Type.ACCESS_DENIED, 403, "forbidden"),
    (_Type.MISSING_AUTHENTICATION_TOKEN, 403, "forbidden"),
    (_Type.INVALID_SIGNATURE, 403, "forbidden"),
    (_Type.EXPIRED_TOKEN, 403, "forbidden"),
    (_Type.REQUEST_TOO_LARGE, 413, "body_too_large"),
    (_Type.THROTTLED, 429, "throttled"),
    (_Type.DEFAULT_5_XX, 503, "unavailable"),
)


class Api(Construct):
    def __init__(
        self, scope: Construct, id: str, *, settings: Settings, storage: Storage, queues: Queues
    ) -> None:
        super().__init__(scope, id)
        self.function = baton_function(
            self,
            "api",
            settings,
            environment={
                **storage.environment,
                **queues.environment,
                **settings.access.environment(),
            },
            memory_size=1024,
            timeout=Duration.seconds(29),
        )
        storage.grant_read_write(self.function)
        queues.turns.grant_send_messages(self.function)
        self.rest_api = apigateway.RestApi(
            self,
            "RestApi",
            rest_api_name=service_name(settings),
            endpoint_types=[apigateway.EndpointType.REGIONAL],
            binary_media_types=["*/*"],
            cloud_watch_role=False,
            deploy_options=apigateway.StageOptions(
                stage_name="live",
                tracing_enabled=True,
                throttling_rate_limit=settings.requests_per_second,
                throttling_burst_limit=2 * settings.requests_per_second,
            ),
        )
        self.rest_api.node.try_remove_child("Endpoint")  # the stack's ApiUrl says the same
        self._route(settings)
        self._word_errors_as_problems()
        routes = self.rest_api.arn_for_execute_api(stage="live")
        self.caller_policy = iam.ManagedPolicy(
            self,
            "CallerPolicy",
            description=f"Call Baton's {settings.stage} API, as any tenant",
            statements=[iam.PolicyStatement(actions=["execute-api:Invoke"], resources=[routes])],
        )
        acknowledge_wildcard(self.caller_policy, routes, "A trusted backend may call every route.")
        stage_logs = "Stage logs need an account-wide role. The function logs every request."
        acknowledge(self.rest_api, "APIG1", stage_logs)
        acknowledge(self.rest_api, "APIG6", stage_logs)
        acknowledge(self.rest_api, "APIG2", "The function validates every request.")
        acknowledge(
            self.rest_api, "APIG3", "Every route is authenticated, and the stage throttled."
        )
        acknowledge(self.rest_api, "COG4", "Callers use IAM, or any OIDC issuer.")

    def _route(self, settings: Settings) -> None:
        proxy = self.rest_api.root.add_resource("{proxy+}")
        integration = apigateway.LambdaIntegration(self.function, allow_test_invoke=False)
        signed = settings.access.auth == "iam"
        kind = apigateway.AuthorizationType.IAM if signed else apigateway.AuthorizationType.NONE
        method = proxy.add_method("ANY", integration, authorization_type=kind)
        if not signed:
            acknowledge(method, "APIG4", "The function verifies the JWT before anything else.")
        if settings.access.origins:
            preflight = proxy.add_method("OPTIONS", integration)
            acknowledge(preflight, "APIG4", "A preflight has no credentials, and reads no data.")

    def _word_errors_as_problems(self) -> None:
        for kind, status, code in _GATEWAY_ERRORS:
            known = json.dumps({"title": HTTPStatus(status).phrase, "status": status, "code": code})
            self.rest_api.add_gateway_response(
                kind.response_type,
                type=kind,
                status_code=str(status),
                response_headers={"Content-Type": "'application/problem+json'"},
                templates={
                    "application/json": f'{known[:-1]}, "detail": $context.error.messageString}}'
                },
            )
