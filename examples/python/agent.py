"""A coding agent for any OpenAI-compatible model. It needs Python 3.9, and no package.

    MODEL_URL=http://localhost:11434/v1 MODEL=NAME remit worker --repo . --allow 'npm test' -- python3 agent.py

It knows nothing of Remit. The worker gives it a worktree, runs the checks, and starts it again with what failed.
"""

import inspect
import json
import os
import sys
import urllib.request
from pathlib import Path

MAX_STEPS = 30


def in_folder(path):
    if not Path(path).resolve().is_relative_to(Path.cwd()):
        raise ValueError(f"{path} is outside the task's folder.")
    return Path(path)


def read_file(path):
    """Read a file of the project."""
    return in_folder(path).read_text(encoding="utf-8")


def write_file(path, content):
    """Replace a file of the project."""
    in_folder(path).write_text(content, encoding="utf-8")
    return "Written."


TOOLS = {tool.__name__: tool for tool in (read_file, write_file)}


def describe(tool):
    properties = {name: {"type": "string"} for name in inspect.signature(tool).parameters}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}}


def ask_model(messages):
    body = {"model": os.environ["MODEL"], "messages": messages, "tools": [describe(tool) for tool in TOOLS.values()]}
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ.get('MODEL_KEY', 'none')}"}
    request = urllib.request.Request(f"{os.environ['MODEL_URL']}/chat/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=600) as response:
        return json.load(response)["choices"][0]["message"]


def use_tool(call):
    try:
        return TOOLS[call["name"]](**json.loads(call["arguments"]))
    except (OSError, KeyError, TypeError, ValueError) as error:
        return f"Error: {error}"


messages = [{"role": "user", "content": sys.stdin.read()}]
for _ in range(MAX_STEPS):
    message = ask_model(messages)
    if not message.get("tool_calls"):
        print(message["content"])
        break
    messages.append(message)
    for call in message["tool_calls"]:
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": use_tool(call["function"])})
else:
    sys.exit(f"The model did not finish in {MAX_STEPS} steps.")
