"""An agent on the providers' official clients, for test_clients.py. It runs the model's commands until there is none.

Its arguments are the API, and `whole` or `stream`. The clients check each reply against their own types.
"""

import json
import subprocess
import sys

import anthropic
import openai

API, STREAMS = sys.argv[1], sys.argv[2] == "stream"
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOL = {"name": "bash", "description": "Runs a command."}
PIXEL = "data:image/png;base64,UElYRUw="
STRICT = {"_strict_response_validation": True, "max_retries": 0}


def bash(arguments):
    return subprocess.run(["bash", "-c", arguments["command"]], capture_output=True, text=True).stdout


def messages(talk):
    ask = {"model": "any", "max_tokens": 999, "messages": talk, "tools": [{**TOOL, "input_schema": SCHEMA}]}
    ask |= {"system": "Be brief.", "thinking": {"type": "adaptive"}, "output_config": {"effort": "xhigh"}}
    client = anthropic.Anthropic(**STRICT).messages
    if STREAMS:
        with client.stream(**ask) as stream:
            reply = stream.get_final_message()
    else:
        reply = client.create(**ask)
    calls = [block for block in reply.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": bash(call.input)} for call in calls]
    return calls and [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def responses(talk):
    tools = [{"type": "function", **TOOL, "parameters": SCHEMA, "strict": False}]
    ask = {"model": "any", "instructions": "Be brief.", "input": talk, "tools": tools, "reasoning": {"effort": "xhigh"}}
    client = openai.OpenAI(**STRICT).responses
    reply = list(client.create(**ask, stream=True))[-1].response if STREAMS else client.create(**ask)
    calls = [item for item in reply.output if item.type == "function_call"]
    outputs = [{"call_id": call.call_id, "output": bash(json.loads(call.arguments))} for call in calls]
    return calls and [*reply.output, *({"type": "function_call_output", **output} for output in outputs)]


def chat(talk):
    tools = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]
    system = {"role": "system", "content": "Be brief."}
    ask = {"model": "any", "messages": [system, *talk], "tools": tools, "reasoning_effort": "xhigh"}
    client = openai.OpenAI(**STRICT).chat.completions
    if STREAMS:
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in client.create(**ask, stream=True):
            state.handle_chunk(chunk)
        reply = state.get_final_completion().choices[0].message
    else:
        reply = client.create(**ask).choices[0].message
    calls = reply.tool_calls or []
    results = [{"tool_call_id": call.id, "content": bash(json.loads(call.function.arguments))} for call in calls]
    return calls and [reply.model_dump(exclude_none=True), *({"role": "tool", **result} for result in results)]


OPENINGS = {
    "messages": [
        {"type": "text", "text": "Go."},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL.split(",")[1]}},
    ],
    "responses": [{"type": "input_text", "text": "Go."}, {"type": "input_image", "image_url": PIXEL, "detail": "auto"}],
    "chat": [{"type": "text", "text": "Go."}, {"type": "image_url", "image_url": {"url": PIXEL}}],
}
conversation = [{"role": "user", "content": OPENINGS[API]}]
while more := {"messages": messages, "responses": responses, "chat": chat}[API](conversation):
    conversation += more
