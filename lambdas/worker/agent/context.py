"""What the agent's own code is given: its `Context`, and a `Call` for each call."""

import hashlib
import json
from copy import deepcopy

from lambdas.authoring import Context
from lambdas.worker.agent.credentials import AgentCredentials
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import Assignment
from lambdas.worker.shell.session import Shell


def context_of(
    assignment: Assignment, scratch: Scratch, credentials: AgentCredentials, shell: Shell
) -> Context:
    return Context(
        tenant=assignment.tenant,
        user=assignment.profile.user,
        posted_by=assignment.turn.posted_by,
        agent=assignment.profile.agent,
        metadata=deepcopy(assignment.profile.metadata),
        session_id=assignment.session_id,
        turn_id=assignment.turn.turn_id,
        workspace=scratch.workspace,
        memory_dir=scratch.memory,
        replaying=assignment.replaying,
        read_secret=credentials.secret,
        read_token=credentials.token,
        run_command=shell.for_context,
    )


def idempotency_key(context: Context, signature: str, finished_before: int) -> str:
    parts = [context.tenant, context.session_id, context.turn_id, signature, finished_before]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
