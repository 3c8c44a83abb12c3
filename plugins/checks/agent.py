"""A small agent with one tool, which knows nothing of harnest. It uses OpenAI's client where that is installed."""

import importlib
import json
import os
import subprocess
import sys
import urllib.request
from typing import Any

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": PARAMETERS}}]


def reply(request: dict[str, Any]) -> Any:
    try:
        client = importlib.import_module("openai").OpenAI()
    except ImportError:
        headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
        url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(request).encode(), headers)) as answer:
            return json.load(answer)["choices"][0]["message"]
    return client.chat.completions.create(**request).choices[0].message.to_dict()


def work(model: str, task: str) -> None:
    messages = [{"role": "user", "content": task}]
    while True:
        message = reply({"model": model, "messages": messages, "tools": TOOLS})
        messages.append(message)
        if not message.get("tool_calls"):
            return
        for call in message["tool_calls"]:
            output = subprocess.getoutput(json.loads(call["function"]["arguments"])["command"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})


if __name__ == "__main__":
    work(*sys.argv[1:])
