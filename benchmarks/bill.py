"""The AWS requests of one typical turn, from every function, and what 1,000 such turns cost."""

import math
import random
import time
from collections import Counter
from typing import Any

from baton.local.model import Reply
from benchmarks import prices
from benchmarks.recording import three_tools
from benchmarks.report import table
from infra.settings import Settings
from tests.kit.isolation import isolate
from tests.kit.rig import rigged

EARLIER_TURNS = 9
THINKING_SECONDS = 2
ANSWER = Reply(" ".join(["word"] * 150), seconds_per_word=0.025)
# List prices in us-east-1, on arm64.
GB_SECOND, INVOCATION, API_REQUEST, SQS_REQUEST = 13.3334e-6, 0.2e-6, 3.5e-6, 0.5e-6
API_GB, DISPATCHER_GB = 1, 0.5


def write_units(call: dict[str, Any]) -> int:
    """An update is to the head, which is under 1 KB."""
    if call["operation"] == "UpdateItem":
        return 1
    actions = call["params"].get("TransactItems", [])
    sizes = (prices.size(it["Put"]["Item"]) if "Put" in it else 1 for it in actions)
    return sum(2 * math.ceil(size / 1024) for size in sizes)


def slowly(step: Reply) -> Any:
    def think(_request: object) -> Reply:
        time.sleep(THINKING_SECONDS)
        return step

    return think


def main() -> None:
    dice = random.Random(1)
    with rigged(allowed_tools=("Bash",)) as rig:
        session = rig.session()
        for _ in range(EARLIER_TURNS):
            rig.complete(session, *three_tools(dice))
        rig.stack.functions["dispatcher"].wait_until_idle()
        stored = sum(prices.size(it) for it in rig.items(session.id) if it["sk"]["S"][:2] == "c/")
        logged, started = rig.stack.log.read_text().count('"Request"'), time.time()
        steps = map(slowly, [*three_tools(dice)[:3], ANSWER])
        list(session.stream(session.send(rig.plan(*steps))))
        seconds = time.time() - started
        rig.stack.functions["dispatcher"].wait_until_idle()
        calls = [each for each in rig.calls() if "operation" in each and each["at"] > started]
        api_requests = rig.stack.log.read_text().count('"Request"') - logged

    counts = Counter((each["function"], each["operation"]) for each in calls)
    rows = ((*kind, count) for kind, count in sorted(counts.items()))
    table(f"A turn of {seconds:.1f} seconds, followed live", ["Function", "Request", "Count"], rows)

    operations = Counter(each["operation"] for each in calls)
    writes = sum(map(write_units, calls))
    reads = operations["GetItem"] + operations["Query"] + stored // 4096
    gb_seconds = seconds * (Settings().worker_memory_mib / 1024 + DISPATCHER_GB + API_GB)
    lines = [
        ("Lambda GB-seconds", gb_seconds, GB_SECOND),
        ("Lambda invocations", api_requests + 2, INVOCATION),
        ("API Gateway requests", api_requests, API_REQUEST),
        ("DynamoDB write units", writes, prices.WRITE_UNIT),
        ("DynamoDB read units", reads, prices.READ_UNIT),
        ("S3 writes", operations["PutObject"], prices.S3_PUT_OR_LIST),
        ("SQS requests", 3 * operations["SendMessage"], SQS_REQUEST),
    ]
    bill = [(name, f"{used:.0f}", f"${1000 * used * price:.3f}") for name, used, price in lines]
    total = ("Total", "", f"${1000 * sum(used * price for _, used, price in lines):.2f}")
    table("The bill", ["", "One turn", "1,000 turns"], [*bill, total])


if __name__ == "__main__":
    isolate()
    main()
