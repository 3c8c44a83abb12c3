"""How the strict scripted provider signs its reasoning, and checks the reasoning that comes back.

A signature carries all that its check needs, so the provider remembers no conversation.
"""

import hashlib
from dataclasses import dataclass

from provider import Json
from provider_errors import anthropic, openai
from provider_view import REPLY_ID, Item, View, input_items

UNBOUND = (
    "The block is bound to a different conversation. Remove the block, or set "
    '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
)


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:16]


@dataclass
class Binding:
    """What Anthropic binds the next thinking block to."""

    model: str
    #: The digest of the tools, the system text and the messages, without their thinking.
    prefix: str
    #: The reply that the last thinking block belongs to.
    previous: str
    #: How many blocks were dropped.
    dropped: int

    def sign(self, thinking: str, reply: str) -> str:
        fields = (digest(self.model), self.prefix, self.previous, reply)
        return ".".join((*fields, digest(*fields, thinking)))


def check_thinking(view: View) -> Binding:
    """Refuses a block whose prefix changed, and takes out of the view those that Anthropic drops with no error."""
    controls = (view.request.get("thinking") or {}).get("block_binding") or {}
    may_drop = controls.get("prefix_mismatch_behavior") == "drop_block"
    prefix = hashlib.sha256()

    def add(item: Item) -> None:
        prefix.update(f"{item.label}\0{item.text}\0".encode(errors="replace"))

    # The tools count as a set, and a deferred one does not count.
    tools = sorted((item for item in view.head if item.kind == "tool" and item.text), key=lambda item: item.name)
    for item in tools + [item for item in view.head if item.kind != "tool"]:
        add(item)
    kept, previous, is_broken, own_model = [], "", False, digest(view.model)
    for item in view.items:
        if item.kind != "reasoning":
            add(item)
            kept.append(item)
            continue
        invalid = f"{item.path}: Invalid `signature` in `thinking` block"
        *fields, seal = item.opaque.split(".")
        if len(fields) != 4 or seal != digest(*fields, item.text):
            raise anthropic(invalid)
        model, bound_prefix, bound_previous, reply = fields
        if model != own_model:
            continue
        # The first block that is kept may have lost those before it.
        is_broken |= bound_prefix != prefix.hexdigest()[:16] or previous not in ("", bound_previous)
        if not is_broken:
            previous = reply
            kept.append(item)
        elif not may_drop:
            raise anthropic(f"{invalid}. {UNBOUND}")
    dropped = len(view.items) - len(kept)
    view.items = kept
    return Binding(view.model, prefix.hexdigest()[:16], previous, dropped)


def encrypt(model: str, reply: str, size: int) -> str:
    """Stands in for OpenAI's encrypted reasoning, which is as long as the Base64 of what it hides."""
    length = -(-size * 4 // 3)
    return f"{reply}.{digest(model, reply, length)}.{'A' * length}"


def check_reasoning_items(view: View) -> None:
    """On Responses, an item that has its id comes with the other items of its reply."""
    items = input_items(view.request)
    present = set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        id, kind = item.get("id") or "", item.get("type", "message")
        if kind == "reasoning":
            check_encrypted(view, item)
            present.add(id)
            if id and following.get("id") != id.replace("rs_", "msg_", 1):
                message = f"Item '{id}' of type 'reasoning' was provided without its required following item."
                raise openai(message, "input")
        elif (reply := REPLY_ID.search(id)) and reply[2] == "r" and f"rs_{reply[0]}" not in present:
            needed = f"its required 'reasoning' item: 'rs_{reply[0]}'"
            raise openai(f"Item '{id}' of type '{kind}' was provided without {needed}.", "input")


def check_encrypted(view: View, item: Json) -> None:
    id, sealed = item.get("id"), item.get("encrypted_content")
    if not sealed:
        if id and (view.request.get("store") is False or not REPLY_ID.search(id)):
            message = f"Item with id '{id}' not found. Items are not persisted when `store` is set to false."
            raise openai(message, "input", status=404)
        return
    header, _, filler = sealed.rpartition(".")
    reply, _, seal = header.partition(".")
    if seal != digest(view.model, reply, len(filler)) or (id and id != f"rs_{reply}"):
        reason = "Reason: Encrypted content could not be decrypted or parsed."
        message = f"The encrypted content for item {id} could not be verified. {reason}"
        raise openai(message, None, "invalid_encrypted_content")
