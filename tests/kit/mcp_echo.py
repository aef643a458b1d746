"""An MCP server on stdio with one tool, `echo`. The mcp library would take a second to import.

Given a `log`, it adds a line to that file of the workspace, and keeps the file open.
"""

import json
import os
import sys
from functools import cache

opened = cache(
    lambda name: os.open(
        f"{os.environ['BATON_WORKSPACE']}/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT
    )
)

for line in sys.stdin:
    request = json.loads(line)
    given = request.get("params", {})
    if log := given.get("arguments", {}).get("log"):
        os.write(opened(log), b"server\n")
    results = {
        "initialize": {
            "protocolVersion": given.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(given.get("arguments"))}]},
    }
    if "id" in request:
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        result = results.get(request["method"])
        answer = {"result": result} if result else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
