"""Who may do what. No I/O.

Every route declares one `Permission`, which is checked before the route runs.
"""

from enum import Enum, IntEnum, auto

from lambdas.service.problems import ProblemError
from lambdas.turns.models import EVERYONE, Profile


class Role(IntEnum):
    """What a caller is to a tenant. Each role may do all that the ones before it may."""

    USER = auto()
    OPERATOR = auto()
    STAFF = auto()
    """Signs with IAM, or has `jwt_staff_claim`. It may act for any tenant and any user."""


class Permission(Enum):
    ANYONE = auto()
    """Any caller of the tenant. The route itself keeps a user to their own data."""
    OPERATOR = auto()
    STAFF = auto()
    READ = auto()
    """Read, follow, download from or fork a session."""
    DECIDE = auto()
    """Cancel a turn, allow or deny a call, and see what was rewound."""
    POST = auto()
    """Change what its agent sees or does: post, answer, rewind, rate and change files."""
    MANAGE = auto()
    """Label, delete or restore a session."""
    DIRECT = auto()
    """Share or redact it, set its metadata and tools, and read all of its transcript."""


Permissions = frozenset[Permission]

_OF_A_MEMBER = frozenset({Permission.READ, Permission.DECIDE, Permission.POST})
"""On their own turns only: see `Caller.require_own`."""
ON_A_SESSION = _OF_A_MEMBER | {Permission.MANAGE, Permission.DIRECT}


class SessionRules(Enum):
    """What a user may do with the sessions of other users in the tenant."""

    TENANT = frozenset({Permission.READ, Permission.DECIDE, Permission.MANAGE})
    PRIVATE = frozenset[Permission]()


def check_role(permission: Permission, role: Role) -> None:
    if permission in (Permission.OPERATOR, Permission.STAFF) and role < Role.OPERATOR:
        raise ProblemError(403, "operator_required", "Only an operator may do that.")
    if permission is Permission.STAFF and role < Role.STAFF:
        detail = "That reaches beyond one tenant, so it needs IAM auth or a staff token."
        raise ProblemError(403, "iam_required", detail)


def on_every_session(role: Role, rules: SessionRules) -> Permissions:
    """What a caller may do with a session, whoever its user is."""
    return ON_A_SESSION if role >= Role.OPERATOR else rules.value


def on_session(role: Role, rules: SessionRules, user: str | None, profile: Profile) -> Permissions:
    """What a caller may do with the session that has `profile`."""
    is_the_tenants = rules is not SessionRules.PRIVATE and profile.members is None
    if is_the_tenants if profile.user is None else profile.user == user:
        return ON_A_SESSION
    if profile.has_member(user):
        return on_every_session(role, rules) | _OF_A_MEMBER
    shared = user in profile.shared_with or EVERYONE in profile.shared_with
    return on_every_session(role, rules) | ({Permission.READ} if shared else set())
