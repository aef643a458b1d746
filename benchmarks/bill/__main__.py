from collections import Counter
from datetime import timedelta

from baton.local.serving import Request, Response, serving
from benchmarks import prices
from benchmarks.bill import fixed
from benchmarks.bill.pauses import show_pauses
from benchmarks.bill.turn import (
    idle_tab_usd,
    show,
    show_commands,
    show_model,
    turn_without_commands,
    typical_turn,
)
from benchmarks.meter import usd
from benchmarks.metered import Measurement, Metered, metered
from benchmarks.report import Targets
from lambdas.runtime.settings import Traces
from tests.kit.director import call, echo
from tests.kit.isolation import isolate
from tests.kit.rig import PATIENCE


def hour_of_waiting(stack: Metered) -> Measurement:
    """A whole turn whose tool checks every minute. The stack's clock is moved between checks."""
    rig = stack.rig
    session = rig.client.create_session(agent="waiting")
    rig.complete(session)
    query = call("mcp__warehouse__query", done_at=rig.stack.now().timestamp() + 3600)
    with stack.measure() as measured:
        turn = session.wait(session.send(rig.plan(query, echo)), timeout=PATIENCE)
        for _ in range(60):
            rig.stack.advance(timedelta(minutes=1))
    assert session.turn(turn.turn_id).result == "3 rows"
    return measured


def with_features() -> Measurement:
    """Shows two turns of a deployment that has everything on, and returns the one that waits."""

    def receive(request: Request) -> Response:
        received[request.target] += 1
        return Response(200)

    def delivered(turns: int) -> bool:
        return received["/webhook"] == received["/v1/traces"] == turns

    received = Counter[str]()
    with (
        serving(receive) as receiver,
        metered(
            agent_module="benchmarks.bill.agent",
            limits={"tenant_budget_usd": 1000},
            webhook_url=f"{receiver}/webhook",
            traces=Traces(otlp_endpoint=receiver),
        ) as stack,
    ):
        featured, _ = typical_turn(stack, stack.rig.client.create_session(user="ann"), delivered)
        show("The same turn with a budget, a share, memory, a webhook and traces", featured)
        waiting = hour_of_waiting(stack)
        show("A turn that waits for an hour, and checks every minute", waiting)
    return waiting


def main() -> None:
    targets = Targets()
    with metered() as stack:
        session = stack.rig.session()
        plain, turn = typical_turn(stack, session)
        show("A turn, followed live", plain)
        show_model(turn)
        no_command = turn_without_commands(stack, session)
        show("The same turn with no command", no_command)
        idle_tab = idle_tab_usd(stack, session)
        show_commands(stack, session)
    waiting = with_features()
    fixed.show_cold_starts()
    fixed.show_idle_month()
    used = plain.used()
    dollars = 1000 * usd(plain.charges())
    targets.at_most("Dollars for 1,000 turns", dollars, 0.48)
    targets.at_most(
        "Dollars for 1,000 turns with no command", 1000 * usd(no_command.charges()), 0.47
    )
    targets.at_most("Write units", used[prices.WRITE_UNITS], 106)
    targets.at_most("Read units", used[prices.READ_UNITS], 120)
    targets.at_most("API requests", used[prices.API_REQUESTS], 3)
    targets.at_least("Checks in the hour's wait", len(waiting.invocations["worker"]) - 2, 59)
    targets.at_most("Dollars for that turn", usd(waiting.charges()), 0.002)
    targets.at_most("Dollars a day for an idle tab on the session's /stream", idle_tab, 0.24)
    show_pauses(targets)
    targets.finish()


if __name__ == "__main__":
    isolate()
    main()
