"""The four model APIs that the clients speak, as far as a scripted model needs them."""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any, Protocol

Json = dict[str, Any]

DONE = "Done."


@dataclass(frozen=True)
class Tool:
    name: str
    parameters: Json = field(default_factory=dict, repr=False)
    namespace: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.namespace}__{self.name}" if self.namespace else self.name


@dataclass(frozen=True)
class Call:
    tool: Tool
    arguments: Json


class Dialect(Protocol):
    def tools(self, request: Json) -> list[Tool]:
        """The tools on offer."""

    def results(self, request: Json) -> list[str]:
        """The text of each tool result so far."""

    def reply(self, call: Call | None) -> list[Json]:
        """The events that make the call, or else end the turn."""


class Anthropic:
    def tools(self, request: Json) -> list[Tool]:
        return [Tool(tool["name"], tool.get("input_schema", {})) for tool in request.get("tools", [])]

    def results(self, request: Json) -> list[str]:
        contents = [message["content"] for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return [text_of(block["content"]) for block in blocks if block["type"] == "tool_result"]

    def reply(self, call: Call | None) -> list[Json]:
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": DONE}
        if call:
            block = {"type": "tool_use", "id": new_id(), "name": call.tool.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": new_id(), "type": "message", "role": "assistant", "content": [], "usage": usage}
        reason = "tool_use" if call else "end_turn"
        return [
            {"type": "message_start", "message": {**message, "model": "scripted"}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class Responses:
    def tools(self, request: Json) -> list[Tool]:
        found = []
        for tool in request.get("tools", []):
            if tool["type"] == "namespace":
                found += [
                    Tool(inner["name"], inner.get("parameters", {}), tool["name"]) for inner in tool["tools"]
                ]
            elif tool["type"] == "function":
                found.append(Tool(tool["name"], tool["parameters"]))
        return found

    def results(self, request: Json) -> list[str]:
        items = request["input"]
        return [text_of(item["output"]) for item in items if item.get("type") == "function_call_output"]

    def reply(self, call: Call | None) -> list[Json]:
        content = [{"type": "output_text", "text": DONE}]
        item: Json = {"type": "message", "role": "assistant", "id": new_id(), "content": content}
        if call:
            item = {"type": "function_call", "call_id": new_id(), **function(call)}
            if call.tool.namespace:
                item["namespace"] = call.tool.namespace
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        response = {"id": new_id(), "usage": usage}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class Chat:
    def tools(self, request: Json) -> list[Tool]:
        functions = [tool["function"] for tool in request.get("tools", [])]
        return [Tool(tool["name"], tool["parameters"]) for tool in functions]

    def results(self, request: Json) -> list[str]:
        return [text_of(message["content"]) for message in request["messages"] if message["role"] == "tool"]

    def reply(self, call: Call | None) -> list[Json]:
        delta: Json = {"content": DONE}
        if call:
            made = {"index": 0, "id": new_id(), "type": "function", "function": function(call)}
            delta = {"tool_calls": [made]}
        chunk = {"id": new_id(), "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
        reason = "tool_calls" if call else "stop"
        return [
            {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        ]


class Gemini:
    def tools(self, request: Json) -> list[Tool]:
        groups = request.get("tools", [])
        functions = [tool for group in groups for tool in group.get("functionDeclarations", [])]
        return [Tool(tool["name"], tool.get("parametersJsonSchema", {})) for tool in functions]

    def results(self, request: Json) -> list[str]:
        parts = [part for content in request["contents"] for part in content["parts"]]
        answers = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        return [text_of(answer.get("output", answer)) for answer in answers]

    def reply(self, call: Call | None) -> list[Json]:
        part: Json = {"text": DONE}
        if call:
            part = {"functionCall": {"name": call.tool.name, "args": call.arguments}}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


DIALECTS: dict[str, Dialect] = {
    "/messages": Anthropic(),
    "/responses": Responses(),
    "/chat/completions": Chat(),
    ":streamGenerateContent": Gemini(),
}


def dialect_at(url_path: str) -> Dialect | None:
    path = url_path.partition("?")[0]
    return next((dialect for ending, dialect in DIALECTS.items() if path.endswith(ending)), None)


def stream(events: list[Json]) -> bytes:
    """As server-sent events, named in the APIs whose events have types."""
    text = ""
    for event in events:
        if "type" in event:
            text += f"event: {event['type']}\n"
        text += f"data: {json.dumps(event)}\n\n"
    return text.encode()


def function(call: Call) -> Json:
    return {"name": call.tool.name, "arguments": json.dumps(call.arguments)}


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return content if isinstance(content, str) else json.dumps(content)


def new_id() -> str:
    return f"id{uuid.uuid4().hex}"
