"""Removing data for good: a user's, a tenant's, or one text from a session."""

from pydantic import Field

from lambdas.api.app import current_caller, route
from lambdas.api.replies import Reply, reply
from lambdas.runtime.telemetry import logger
from lambdas.service import audit, members
from lambdas.service.access.permissions import Permission
from lambdas.service.data import redaction
from lambdas.service.data.redaction import NewRedaction, Redaction
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Name, Request
from lambdas.tenants.erasure import ErasureOrder
from lambdas.turns.models import Model
from store_adapter import SessionHandle


class NewErasure(Request):
    tenant: Name = Field(description="The caller's own, once more.")
    user: Name | None = Field(default=None, description="Leave it out to erase the whole tenant.")


class Erasure(Model):
    tenant: str
    user: str | None
    kept_sessions: list[str] = Field(
        description="The sessions with members that the user posted, rated or uploaded in, and"
        " others' forks of those. They stay, so redact or purge each."
    )


@route("POST", "/erase", {202: Erasure}, Permission.OPERATOR)
def erase(body: NewErasure) -> Reply:
    """Remove, for good, all that a user or the tenant has stored.

    It goes on in the background, and stops running turns. Usage stays, without users' names.
    """
    caller = current_caller()
    if body.tenant != caller.tenant:
        detail = (
            f"tenant: Should be the caller's own tenant, {caller.tenant!r}. Nothing was erased."
        )
        raise ProblemError(422, "wrong_tenant", detail)
    if body.user is None and "user" in body.model_fields_set:
        # Far more likely a variable that was never set than a wish to erase everyone.
        detail = "user: Should not be null. To erase the whole tenant, leave it out."
        raise ProblemError(422, "invalid_request", detail)
    audit.record(caller, "erasure", "ordered", people=[body.user] if body.user else [])
    kept = members.withdraw(caller, body.user) if body.user else []
    logger.info("Erasure ordered", order=ErasureOrder.place(caller.tenant, body.user).id)
    return reply(Erasure(tenant=caller.tenant, user=body.user, kept_sessions=kept), 202)


@route(
    "POST", "/sessions/<session_id>/redact", {200: Redaction}, Permission.DIRECT, or_deleted=True
)
def redact_session(session: SessionHandle, body: NewRedaction) -> Reply:
    """Replace a text with `[redacted]` everywhere in a session, all at once and for good.

    That includes its text files and its user's memory. A binary file that holds it is named, and
    left for you to delete. The session may be a deleted one.
    """
    return reply(redaction.redact(current_caller(), session, body.text))
