"""The local stack's worker: the deployed one, which can also replay a case."""

import os
from functools import partial
from pathlib import Path

from lambdas.worker import handler as deployed
from lambdas.worker import invocation
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import Assignment, TurnStore


async def _work(assignment: Assignment, store: TurnStore, scratch: Scratch) -> None:
    path = Path(os.environ["BATON_RECORDINGS"], f"{assignment.session_id}.json")
    if not path.exists():
        await invocation.work(assignment, store, scratch)
        return

    from baton.cases.answering import replay
    from baton.cases.recording import Recording

    await replay(Recording.model_validate_json(path.read_bytes()), assignment, store, scratch)


handler = partial(deployed.handler, work=_work)
