"""A stand-in for Slack's Web API and file host, written from Slack's documentation."""

import json
import re
from collections import defaultdict
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from baton.local.serving import Response

TOKEN, SIGNING_SECRET = "xoxb-local", "local-signing-secret"
TEAM, BOT, CHANNEL = "T0OURS", "U0BOT", "C0TEAM"
ADA, BOB, EVE, GUEST, OUTSIDER = "U0ADA", "U0BOB", "U0EVE", "U0GUEST", "U0OUTSIDER"
SIGN_IN = Response(200, b"<!DOCTYPE html>Sign in", {"Content-Type": "text/html; charset=utf-8"})


class FakeSlack:
    def __init__(self):
        self.url = ""
        self.threads = defaultdict(list)
        """By a thread's ts: the bot's messages, and its files."""
        self.whispers = defaultdict(list)
        self.files, self.contents = {}, {}
        self.requested = []
        self.failing = {}
        """By method: the error of its next call, which comes in a 200."""
        self._numbers = count(1)

    def new_ts(self):
        return f"1700000000.{next(self._numbers):06}"

    def add_file(self, name, content, **fields):
        """Gives what an event says of it in a shared channel. With no `content`, it is refused."""
        id = f"F{next(self._numbers)}"
        url, size = f"{self.url}/files/{id}", len(content or "")
        self.files[id] = {"id": id, "name": name, "size": size, "url_private": url, **fields}
        self.contents[id] = content
        return {"id": id, "file_access": "check_file_info"}

    def __call__(self, request):
        target = urlsplit(request.target)
        self.requested.append(target.path)
        _, kind, name = target.path.split("/", 2)
        signed_in = request.headers.get("Authorization") == f"Bearer {TOKEN}"
        if kind == "upload":
            self.contents[name] = request.body
            return Response(200, b"OK")
        if kind != "api":
            content = self.contents.get(name)
            return Response(200, content, {}) if signed_in and content else SIGN_IN
        if "json" in request.headers.get("Content-Type", ""):
            given = json.loads(request.body)
        else:
            given = dict(parse_qsl(target.query or request.body.decode()))
        error = self.failing.pop(name, None) if signed_in else "invalid_auth"
        reply = {"error": error} if error else getattr(self, name.replace(".", "_"))(**given) or {}
        return Response(200, json.dumps({"ok": "error" not in reply, **reply}).encode())

    def auth_test(self, **_):
        return {"team_id": TEAM, "user_id": BOT, "bot_id": "B0BOT"}

    def users_info(self, user):
        team = "T0THEIRS" if user == OUTSIDER else TEAM
        return {"user": {"id": user, "team_id": team, "is_restricted": user == GUEST}}

    def reactions_add(self, channel, timestamp, name):
        pass

    def chat_postMessage(self, channel, thread_ts, text, blocks=(), **options):
        if len(json.dumps(blocks, ensure_ascii=False)) > 12_000:
            return {"error": "msg_blocks_too_long"}
        message = {"ts": self.new_ts(), "thread_ts": thread_ts, "text": text[:40_000]}
        self.threads[thread_ts].append({**message, "blocks": blocks, **options})
        return {"ts": message["ts"]}

    def chat_update(self, channel, ts, **changes):
        [message] = (it for each in self.threads.values() for it in each if it.get("ts") == ts)
        message.update(changes)

    def chat_postEphemeral(self, channel, thread_ts, user, text):
        self.whispers[thread_ts].append((user, text))

    def files_info(self, file):
        return {"file": self.files[file]}

    def files_getUploadURLExternal(self, filename, length):
        if length == "0":
            return {"error": "missing_argument"}
        id = self.add_file(filename, None)["id"]
        return {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}

    def files_completeUploadExternal(self, files, channel_id, thread_ts):
        [id] = (it["id"] for it in json.loads(files))
        self.threads[thread_ts].append({"file": self.files[id]["name"], "bytes": self.contents[id]})
        return {"files": [{"id": id}]}


def pings(message):
    """Whom a message notifies, by the rules of Slack's page on formatting."""
    texts = [(message.get("text", ""), message.get("link_names"))]
    for block in message.get("blocks", ()):
        if (text := block.get("text", {})).get("type") == "mrkdwn":
            texts.append((text["text"], not text.get("verbatim")))
    found = {it for text, _ in texts for it in re.findall(r"<[@!]([^>|]+)", text)}
    return found | {it for text, bare in texts if bare for it in re.findall(r"(?<!<)@(\w+)", text)}
