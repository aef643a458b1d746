"""The copilot, in a worker that dies after paying a refund and before the model hears of it."""

import os
import signal

from ..definition import AGENTS
from ..shop import Account

__all__ = ["AGENTS"]

pay = Account.refund


def pay_and_die(account, *arguments, **options):
    is_first = not account.refunds()
    pay(account, *arguments, **options)
    if is_first:
        os.kill(os.getpid(), signal.SIGKILL)


Account.refund = pay_and_die
