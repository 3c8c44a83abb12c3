"""Errors in the shapes that Anthropic and OpenAI give them."""

from provider import Json, Refused
from provider_view import View


def anthropic(message: str) -> Refused:
    error = {"type": "invalid_request_error", "message": message}
    return Refused(400, {"type": "error", "error": error, "request_id": "req_scripted"})


def openai(message: str, param: str | None, code: str | None = None, status: int = 400) -> Refused:
    error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return Refused(status, {"error": error})


def malformed(path: str, error: Exception) -> Refused:
    """For a body that cannot be read at all. The real errors also say where the field is."""
    if not isinstance(error, KeyError):
        message = f"The request body is not valid: {error}"
        return anthropic(message) if path == "/v1/messages" else openai(message, None, "invalid_type")
    name = error.args[0]
    if path == "/v1/messages":
        return anthropic(f"{name}: Field required")
    return openai(f"Missing required parameter: '{name}'.", name, "missing_required_parameter")


def overflow(view: View, tokens: int, window: int) -> Refused:
    code = "context_length_exceeded"
    if view.api == "messages":
        return anthropic(f"prompt is too long: {tokens} tokens > {window} maximum")
    if view.api == "chat":
        message = (
            f"This model's maximum context length is {window} tokens. However, your messages resulted in "
            f"{tokens} tokens. Please reduce the length of the messages."
        )
        return openai(message, "messages", code)
    message = "Your input exceeds the context window of this model. Please adjust your input and try again."
    refused = openai(message, "input", code)
    head: Json = {"id": "resp_failed", "object": "response", "created_at": 1, "model": view.model, "output": []}
    failed = {**head, "status": "failed", "error": {"code": code, "message": message}, "usage": None}
    refused.events = [
        {"type": "response.created", "sequence_number": 0, "response": {**head, "status": "in_progress"}},
        {"type": "response.failed", "sequence_number": 1, "response": failed},
    ]
    return refused
