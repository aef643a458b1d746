"""What is timed. A `$name`, or a parameter of a function, is an attribute of `Inputs`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from baton_client.backups import Backups


class Route(NamedTuple):
    request: str
    python: Callable[..., Any] | None
    """The same through the Python client, if that has a method for it."""
    body: Any = None


_CRON, _DAYS = "0 0 1 1 *", "from=$day&to=$day"
_LONG_TURN = "/sessions/$long/turns/$long_turn"
_CHANGES = "/sessions/$project/turns/$project_turn/changes"

# fmt: off
ROUTES = [
    # A history
    Route("GET /sessions/$long", lambda long: long.info()),
    Route("GET /sessions/$long/messages", lambda long: long.messages()),
    Route("GET /sessions/$long/messages?view=context", lambda long: long.messages("context")),
    Route("GET /sessions/$long/transcript", lambda long: long.transcript()),
    Route("GET /sessions/$fork/inherited", lambda fork: fork.inherited()),
    Route("GET /sessions/$long/events", lambda long: long.events()),
    Route("GET /sessions/$long/stream?after=0", None),
    Route("GET /sessions/$long/turns", lambda long: long.turns()),
    Route(f"GET {_LONG_TURN}", lambda long, long_turn: long.turn(long_turn)),
    Route(f"GET {_LONG_TURN}/prompt", lambda long, long_turn: long.prompt(long_turn)),
    Route(f"GET {_LONG_TURN}/messages", lambda long, long_turn: long.turn_messages(long_turn)),
    Route("GET /sessions/$talk/turns/$said/stream", lambda talk, said: talk.stream(said)),
    Route("GET /sessions/$talk/spilled", lambda talk: talk.spilled()),
    Route("GET /sessions/$team/subagents", lambda team: team.subagents()),
    Route("GET /sessions/$team/subagents/1/messages", lambda team: team.subagent_messages("1")),
    Route("GET /sessions/$team/turns/$team_turn/messages",
          lambda team, team_turn: team.turn_messages(team_turn)),
    Route("POST /agui/default", None, {"threadId": "$short", "runId": "$new_id", "messages": []}),
    Route("POST /mcp/default", None, {
        "jsonrpc": "2.0", "id": 1, "method": "tools/call",
        "params": {"name": "check", "arguments": {"session_id": "$talk", "turn_id": "$said"}}}),
    # A workspace
    Route("GET /sessions/$project/files", lambda project: project.files()),
    Route(f"GET {_CHANGES}", lambda project, project_turn: project.changes(project_turn)),
    Route(f"GET {_CHANGES}?format=patch",
          lambda project, project_turn: project.patch(project_turn)),
    Route("GET /sessions/$project/rewind?turn_id=$project_turn",
          lambda project, project_turn: project.preview_rewind(project_turn)),
    Route("GET /sessions/$project/archive",
          lambda project, new_buffer: project.download_archive(new_buffer)),
    Route("GET /sessions/$project/files/large", lambda project: project.get_file("large")),
    Route("PUT /sessions/$new_empty/archive",
          lambda new_empty, zip: new_empty.put_archive(zip), "$zip"),
    Route("PUT /sessions/$project/files/$new_name",
          lambda project, new_name, content: project.put_file(new_name, content), "$content"),
    Route("DELETE /sessions/$project/files/$new_file",
          lambda project, new_file: project.delete_file(new_file)),
    Route("POST /uploads", lambda api, content: api.put_pack(content), {"size": 1}),
    # A tenant
    Route("GET /me", lambda client: client.me()),
    Route("GET /agents", lambda client: client.agents()),
    Route("GET /sessions", lambda client: client.sessions()),
    Route("GET /waiting", lambda client: client.waiting()),
    Route("GET /failures", lambda client: client.failures()),
    Route("GET /audit", lambda client: client.audit()),
    Route("GET /feedback", lambda client: client.feedback()),
    Route(f"GET /usage?{_DAYS}", lambda client, day: client.usage(day, day)),
    Route(f"GET /usage?{_DAYS}&group_by=user",
          lambda client, day: client.usage(day, day, group_by="user")),
    Route("GET /backup/tenants", lambda api: api.tenants()),
    Route("GET /backup/items", lambda api: api.items()),
    Route("POST /backup/items?namespace=$new_name",
          lambda client, new_name, items: Backups(client, new_name).put_items(items),
          {"items": "$items"}),
    Route("PUT /budget", lambda client: client.set_budget(1e6), {"limit_usd": 1e6}),
    Route("GET /budget", lambda client: client.budget()),
    Route("DELETE /budget", lambda client: client.delete_budget()),
    Route("GET /secrets", lambda client: client.secrets()),
    Route("PUT /secrets/key", lambda client: client.put_secret("key", "x"), {"value": "x"}),
    Route("DELETE /secrets/$new_secret",
          lambda client, new_secret: client.delete_secret(new_secret)),
    Route("PUT /connections/github?user=ann",
          lambda client: client.put_connection("github", "x", user="ann"), {"access_token": "x"}),
    Route("GET /connections?user=ann", lambda client: client.connections(user="ann")),
    Route("DELETE /connections/github?user=ann",
          lambda client: client.delete_connection("github", user="ann")),
    Route("GET /memory?user=ann", lambda client: client.memory(user="ann")),
    Route("GET /memory/1.md?user=ann", lambda client: client.get_memory("1.md", user="ann")),
    Route("PUT /memory/$new_name?user=ann",
          lambda client, new_name, content: client.put_memory(new_name, content, user="ann"),
          "$content"),
    Route("DELETE /memory/$new_memory?user=ann",
          lambda client, new_memory: client.delete_memory(new_memory, user="ann")),
    Route("GET /schedules", lambda client: client.schedules()),
    Route("POST /schedules", lambda client: client.create_schedule("Hello", cron=_CRON),
          {"prompt": "Hello", "cron": _CRON}),
    Route("GET /schedules/$schedule", lambda client, schedule: client.schedule(schedule)),
    Route("POST /schedules/$schedule/run", lambda client, schedule: client.run_schedule(schedule)),
    Route("PATCH /schedules/$schedule", lambda client, schedule: client.pause_schedule(schedule),
          {"paused": True}),
    Route("DELETE /schedules/$new_schedule",
          lambda client, new_schedule: client.delete_schedule(new_schedule)),
    Route("POST /erase", lambda client, tenant, new_user: client.erase(tenant, user=new_user),
          {"tenant": "$tenant", "user": "$new_user"}),
    # Changes to a session
    Route("POST /sessions", lambda client: client.create_session(), {}),
    Route("PATCH /sessions/$long", lambda long, new_name: long.rename(new_name),
          {"title": "$new_name"}),
    Route(f"PUT {_LONG_TURN}/feedback", lambda long, long_turn: long.rate(long_turn, "up"),
          {"rating": "up"}),
    Route("DELETE /sessions/$long/turns/$new_rating/feedback",
          lambda long, new_rating: long.delete_feedback(new_rating)),
    Route("POST /sessions/$long/warm", lambda long: long.warm()),
    Route("POST /sessions/$talk/turns", lambda talk, text: talk.send(text), {"prompt": "$text"}),
    Route("POST /sessions/$new_asking/turns/$asking_turn/approval",
          lambda new_asking, asking_turn: new_asking.allow(asking_turn),
          {"decision": "allow", "tool_use_id": "$asked"}),
    Route("POST /sessions/$new_asking/turns/$asking_turn/cancel",
          lambda new_asking, asking_turn: new_asking.cancel(asking_turn), {}),
    Route("POST /sessions/$new_calling/turns/$calling_turn/result",
          lambda new_calling, calling_turn, text: new_calling.send_result(calling_turn, text),
          {"content": "$text", "tool_use_id": "$called"}),
    Route("DELETE /sessions/$new_remembering/remembered/$gated",
          lambda new_remembering, gated: new_remembering.forget(gated)),
    # Copies of a history
    Route("POST /sessions/$short/fork", lambda short: short.fork(), {}),
    Route("POST /sessions/$new_short/rewind",
          lambda new_short, short_turn: new_short.rewind(short_turn), {"turn_id": "$short_turn"}),
    Route("POST /sessions/$new_short/redact",
          lambda new_short, secret: new_short.redact(secret), {"text": "$secret"}),
    Route("DELETE /sessions/$new_short", lambda new_short: new_short.delete()),
    Route("POST /sessions/$new_deleted/restore", lambda new_deleted: new_deleted.restore()),
    Route("POST /sessions/import",
          lambda client, new_id, entries: client.import_session(new_id, entries),
          {"session_id": "$new_id", "entries": "$entries"}),
    Route("GET /backup/sessions/$short", lambda api, short: api.get("sessions", short.id)),
    Route("PUT /backup/sessions/$short?namespace=$new_name",
          lambda client, new_name, copy: Backups(client, new_name).put("sessions", copy), "$copy"),
]

LISTINGS = [
    "sessions list --limit 1000", "waiting", "failures --limit 1000", "feedback list --limit 1000",
    "audit --limit 10000",
    "secrets list", "memory list --user ann", "schedules list",
]
"""Commands that run first, since other cases add as much to the small tenant as to the large."""

COMMANDS = [
    "sessions show $long", "sessions turns $long", "sessions remembered $long",
    "sessions changes $project $project_turn",
    "sessions rename $long $new_name", "sessions tag $long $new_name", "sessions share $long ann",
    "sessions fork $short", "sessions rewind $new_short $short_turn --yes",
    "sessions redact $new_short < $secret", "sessions delete $new_short --yes",
    "sessions restore $new_deleted", "sessions forget $new_remembering $gated",
    "files list $project", "files get $project large $new_path", "files archive $project $new_path",
    "files put $project $file $new_name", "files delete $project $new_file",
    "approve $new_asking --call $asked", "deny $new_asking --call $asked",
    "result $new_calling $calling_turn - --call $called < $text",
    "import $new_jsonl", "export $short $new_path", "export $team $new_path",
    "backup $new_path --session $short", "restore $backup --tenant $new_name",
    "cases save $talk $said $new_path", "init $new_path", "agents",
    "usage --from $day --to $day", "erase $tenant --user $new_user --yes",
    "sessions members $long",
    "budget set 1000000", "budget show", "budget delete",
    "secrets put key < $secret", "secrets delete $new_secret",
    "connections put github --user ann < $secret", "connections list --user ann",
    "connections delete github --user ann",
    "feedback set $long $long_turn up",
    "feedback delete $long $new_rating",
    "memory get 1.md --user ann", "memory put $new_name $file --user ann",
    "memory delete $new_memory --user ann",
    f"schedules create Hello --cron '{_CRON}'", "schedules show $schedule",
    "schedules resume $schedule", "schedules run $schedule", "schedules pause $schedule",
    "schedules delete $new_schedule", "replay-webhooks --stage $new_stage",
]
# fmt: on

WITH_TURNS = [
    "run - --resume $talk < $text",
    "chat --resume $talk < $secret",
    "doctor",
    "replay $saved_cases",
]
"""Commands that wait for a turn. In every other case, a turn that is posted stays queued."""

NOTHING_GROWS = {
    "console": "It serves fixed files, and passes requests on to routes that have cases.",
    "demo": "It plays one fixed script.",
    "serve": "It starts the stack on which every other case runs.",
}
"""The commands of which only the start is timed, and why."""
