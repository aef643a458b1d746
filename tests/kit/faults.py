"""Faults that no emulator produces, injected into real clients through botocore's event hooks."""

from botocore.exceptions import ClientError, EndpointConnectionError, ReadTimeoutError

KINDS = ["throttle", "conflict", "server_error", "lost_reply", "unprocessed", "down"]


def client_error(code, status=400, **extra):
    response = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}, **extra}
    return ClientError(response, "Injected")


class Faults:
    """`choose(operation)` names the fault for each call, or returns None. Calls are recorded."""

    def __init__(self, *clients):
        self.choose = lambda operation: None
        self.calls = []
        for client in clients:
            client.meta.events.register("provide-client-params", self._before)
            client.meta.events.register("after-call", self._after)

    def script(self, *kinds):
        """Give the next calls these faults, one each."""
        remaining = list(kinds)
        self.choose = lambda operation: remaining.pop(0) if remaining else None

    def _before(self, params, model, context, **_):
        self.calls.append(model.name)
        kind = context["fault"] = self.choose(model.name)
        if kind == "down":
            raise EndpointConnectionError(endpoint_url="injected")
        if kind == "denied":
            raise client_error("AccessDeniedException", 403)
        if kind == "throttle":
            raise client_error("ThrottlingException")
        if kind == "server_error":
            raise client_error("InternalError", 500)
        if kind == "conflict" and model.name == "TransactWriteItems":
            reasons = [{"Code": "TransactionConflict"}, {"Code": "None"}]
            raise client_error("TransactionCanceledException", CancellationReasons=reasons)
        if kind == "conflict" and model.name in ("UpdateItem", "DeleteItem"):
            raise client_error("TransactionConflictException")
        if kind == "unprocessed":
            return _holding_back(model.name, params, context)
        # moto ignores the token. Without it, a repeat gets the harder path on both emulators.
        return {name: value for name, value in params.items() if name != "ClientRequestToken"}

    def _after(self, parsed, context, **_):
        if context["fault"] == "lost_reply":
            raise ReadTimeoutError(endpoint_url="injected")
        parsed.update(context.get("held_back", {}))


def _holding_back(operation, params, context):
    if operation == "BatchWriteItem":
        [(table, (first, *rest))] = params["RequestItems"].items()
        context["held_back"] = {"UnprocessedItems": {table: rest} if rest else {}}
        return {"RequestItems": {table: [first]}}
    if operation == "BatchGetItem":
        [(table, request)] = params["RequestItems"].items()
        first, *rest = request["Keys"]
        context["held_back"] = {
            "UnprocessedKeys": {table: {**request, "Keys": rest}} if rest else {}
        }
        return {"RequestItems": {table: {**request, "Keys": [first]}}}
    if operation == "DeleteObjects":
        first, *rest = params["Delete"]["Objects"]
        context["held_back"] = {"Errors": [{**each, "Code": "InternalError"} for each in rest]}
        return {**params, "Delete": {"Objects": [first]}}
    return None
