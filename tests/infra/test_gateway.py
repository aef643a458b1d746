"""Where API Gateway sends each request, and what it answers by itself."""

import json
import re

import pytest

from tests.infra.conftest import BROWSER, EXTRAS
from tests.kit.isolation import ROOT

ORIGIN = BROWSER["cors_origins"]


@pytest.fixture(scope="module")
def stacks(synthesize):
    return synthesize(**BROWSER)


@pytest.fixture
def streaming():
    from infra.functions.stream import ROUTES  # which loads the CDK

    return ROUTES


def method_for(stacks, verb, path):
    """The strictest reading of the gateway: the most specific child, and no turning back."""
    [root] = stacks.of_type("ApiGateway::RestApi")
    here = {"Fn::GetAtt": [root, "RootResourceId"]}
    for segment in path.strip("/").split("/"):
        children = {
            it["Properties"]["PathPart"]: key
            for key, it in stacks.of_type("ApiGateway::Resource").items()
            if it["Properties"]["ParentId"] == here
        }
        [variable] = [part for part in children if part.startswith("{")]  # a second is refused
        part = segment if segment in children else variable
        here = {"Ref": children[part]}
        if part == "{proxy+}":
            break
    methods = (it["Properties"] for it in stacks.of_type("ApiGateway::Method").values())
    by_verb = {it["HttpMethod"]: it for it in methods if it["ResourceId"] == here}
    return by_verb.get(verb) or by_verb["ANY"]


def function_of(method):
    return re.search(r"Api(Stream)?Function", str(method["Integration"]["Uri"]))[0]


def test_two_routes_stream_and_no_other_is_shadowed_by_them(stacks, streaming):
    paths = json.loads((ROOT / "docs/openapi.json").read_text())["paths"]
    routes = {(verb.upper(), path) for path, verbs in paths.items() for verb in verbs}
    strays = {("GET", f"{path}/x/y") for _, path in streaming} | {
        ("PUT", path) for _, path in streaming
    }
    streamed = {(verb, re.sub(r"\{\w+\}", "x", path)) for verb, path in streaming}
    for verb, template in {*routes, *strays, *streaming, ("GET", "/v1"), ("GET", "/v1/agui")}:
        path = re.sub(r"\{\w+\}", "x", template)
        method, preflight = method_for(stacks, verb, path), method_for(stacks, "OPTIONS", path)
        streams = (verb, path) in streamed
        assert function_of(method) == ("ApiStreamFunction" if streams else "ApiFunction")
        assert (method["Integration"].get("ResponseTransferMode") == "STREAM") == streams
        assert method["AuthorizationType"] == "AWS_IAM"
        assert (function_of(preflight), preflight["AuthorizationType"]) == ("ApiFunction", "NONE")


def test_the_stream_function_is_the_apis_settings_behind_the_web_adapter(stacks, streaming):
    function, variables = (
        stacks.properties("Lambda::Function", "ApiStream"),
        stacks.variables("ApiStream"),
    )
    own = stacks.variables("ApiFunction")
    assert {name: variables.get(name) for name in own} == own
    assert variables["AWS_LWA_INVOKE_MODE"] == "response_stream"
    assert "layer:LambdaAdapterLayerArm64:27" in str(function["Layers"])
    integration = method_for(stacks, *streaming[0])["Integration"]
    assert "/response-streaming-invocations" in str(integration["Uri"])
    assert integration["TimeoutInMillis"] == 1000 * function["Timeout"]


def test_without_streaming_the_api_function_has_every_route(synthesize, streaming):
    stacks = synthesize(**EXTRAS)
    assert not stacks.of_type("Lambda::Function", "ApiStream")
    assert {function_of(method_for(stacks, *route)) for route in streaming} == {"ApiFunction"}
    assert set(allowed_origins(stacks).values()) == {"'*'"}


def allowed_origins(stacks):
    header = "gatewayresponse.header.Access-Control-Allow-Origin"
    responses = (it["Properties"] for it in stacks.of_type("ApiGateway::GatewayResponse").values())
    return {it["ResponseType"]: it["ResponseParameters"].get(header) for it in responses}


def test_a_browser_may_read_the_gateways_own_errors(stacks, synthesize):
    allowed = allowed_origins(stacks)
    assert {"DEFAULT_4XX", "DEFAULT_5XX", "THROTTLED", "ACCESS_DENIED"} <= allowed.keys()
    assert set(allowed.values()) == {f"'{ORIGIN}'"}
    assert set(allowed_origins(synthesize()).values()) == {None}


def test_the_stage_records_no_url(stacks):
    stage = stacks.properties("ApiGateway::Stage")
    assert not stage.get("TracingEnabled")
    assert "AccessLogSetting" not in stage
    assert not any(each.get("DataTraceEnabled") for each in stage["MethodSettings"])
