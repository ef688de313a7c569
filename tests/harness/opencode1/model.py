"""The scripted model as 1.x needs it. Scripts and assertions keep OpenCode 2's names for tools."""

from dataclasses import replace

from foldline.demo.prompt import Part, Prompt
from foldline.demo.reply import Call, Reply
from foldline.demo.request import Kind
from foldline.demo.request import Request as DemoRequest
from foldline.demo.script import Script
from tests.harness.opencode1.tools import TO_1, TO_2
from tests.harness.provider import ScriptedModel
from tests.harness.request import Request

_TITLE = "You are a title generator."
_SUMMARY = "Here is the conversation so far:"
_PLUGINS_SUMMARY = "The following is the conversation history:"  # follows a prompt that a plugin has supplied


class Request1(Request):
    """`prompt`, `messages` and `body` stay as they were sent."""

    @staticmethod
    def kind_of(prompt: Prompt) -> Kind:
        if prompt.tools or not prompt.messages:
            return "step"
        if any(part.text.startswith(_TITLE) for part in prompt.system):
            return "title"
        text = prompt.messages[-1].text
        return "summary" if text.startswith(_SUMMARY) or _PLUGINS_SUMMARY in text else "step"

    @property
    def tools(self) -> list[str]:
        return [TO_2.tool(name) for name in super().tools]

    @property
    def calls(self) -> list[Part]:
        return [
            replace(call, name=TO_2.tool(call.name), text=TO_2.input_text(call.name, call.text))
            for call in super().calls
        ]


class ScriptedModel1(ScriptedModel):
    request_type = Request1

    def _reply(self, script: Script, request: DemoRequest) -> Reply:
        reply = super()._reply(script, request)
        calls = (Call(TO_1.tool(call.name), TO_1.input(call.name, call.input), call.id) for call in reply.calls)
        return replace(reply, calls=tuple(calls))
