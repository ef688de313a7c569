"""Signatures and encrypted reasoning: opaque to OpenCode, and good only for the model that made them."""

import base64
import hashlib
import hmac
import json
import re
from collections.abc import Iterable

from foldline.demo.catalog import Model
from foldline.demo.prompt import Message, Part, digests
from foldline.demo.reply import Reply
from foldline.demo.request import Request

_PROOF_BYTES = 192  # about the size of a short real signature


def seal(model: Model, text: str, *facts: str) -> str:
    """Vouches for `text`, and carries `facts`."""
    payload = json.dumps(facts).encode()
    return base64.b64encode(_proof(model, text, payload) + payload).decode()


def unseal(model: Model, text: str, signature: str) -> list[str] | None:
    """The facts in a signature, or None unless this model made it for this text."""
    try:
        sealed = base64.b64decode(signature, validate=True)
    except ValueError:
        return None
    proof, payload = sealed[:_PROOF_BYTES], sealed[_PROOF_BYTES:]
    return list(json.loads(payload)) if hmac.compare_digest(proof, _proof(model, text, payload)) else None


def _proof(model: Model, text: str, payload: bytes) -> bytes:
    return hashlib.shake_256(json.dumps([model.real_id, text]).encode() + payload).digest(_PROOF_BYTES)


def sign_thinking(request: Request, reply: Reply) -> str:
    """Claude's signature, which ties thinking to the history before it and to the calls after it."""
    history = digests(request.prompt.pieces[request.prompt.preamble :])[-1]
    return seal(request.model, reply.reasoning, str(history), *_call_names(call.id for call in reply.calls))


def thinking_fault(model: Model, thinking: Part, message: Message) -> str | None:
    if not (facts := unseal(model, thinking.text, thinking.id)):
        return "Invalid `signature` in `thinking` block"
    if thinking.marked:
        return "`thinking` blocks cannot have cache_control"
    foreign = set(_call_names(call.id for call in message.calls)) - set(facts[1:])
    if message.role != "assistant" or message.parts[-1] is thinking or foreign:
        return "`thinking` blocks must remain with the response that they were part of"
    return None


def follows(model: Model, thinking: Part, history: int) -> bool:
    """Whether the thinking was made after exactly the history with this digest."""
    return (unseal(model, thinking.text, thinking.id) or [""])[0] == str(history)


def _call_names(ids: Iterable[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", call_id) for call_id in ids]  # OpenCode replaces an id's punctuation
