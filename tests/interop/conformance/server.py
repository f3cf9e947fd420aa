"""The stdio server that the conformance suite's scenarios describe, in both eras."""

import base64
import hashlib
import hmac
import itertools
import json
import queue
import re
import secrets
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

META = "io.modelcontextprotocol/"
TASKS = META + "tasks"
SKILLS = META + "skills"
INFO = {"name": "conformance-fixture", "version": "1.0.0"}
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
WAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA="
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
ROOTS = {"method": "roots/list", "params": {}}
KEY = secrets.token_bytes(32)

writing = threading.Lock()
question_ids = itertools.count(1)
questions: dict[int, queue.Queue[Json]] = {}
listeners: dict[Any, Json] = {}


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


class InputRequired(Exception):
    def __init__(self, requests: Json, state: str | None) -> None:
        self.result: Json = {"resultType": "input_required", "inputRequests": requests}
        if state is not None:
            self.result["requestState"] = f"{state}.{signature(state)}"


def signature(state: str) -> str:
    return base64.b16encode(hmac.digest(KEY, state.encode(), "sha256")).decode()


def send(**message: Any) -> None:
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


@dataclass
class Request:
    params: Json

    def meta(self, key: str) -> Any:
        return self.params.get("_meta", {}).get(key)

    def is_stateless(self) -> bool:
        return self.meta(META + "protocolVersion") is not None

    def can(self, capability: str) -> bool:
        return capability in (self.meta(META + "clientCapabilities") or {})

    def argument(self, name: str) -> Any:
        return self.params.get("arguments", {}).get(name, "")

    def state(self) -> str | None:
        if "requestState" not in self.params:
            return None
        state, _, given = str(self.params["requestState"]).rpartition(".")
        if given != signature(state):
            raise RpcError(-32602, "The state was tampered with")
        return state

    def ask(self, state: str | None = None, **requests: Json) -> Json:
        """Gives the answers by key: from the client now, or from this round of the request."""
        if not self.is_stateless():
            return {key: ask_now(request) for key, request in requests.items()}
        answers = self.params.get("inputResponses", {})
        if self.state() != state or not all(isinstance(answers.get(key), dict) for key in requests):
            raise InputRequired(requests, state)
        return {key: answers[key] for key in requests}

    def log(self, message: str) -> None:
        if not self.is_stateless() or self.meta(META + "logLevel") in ("debug", "info"):
            send(method="notifications/message", params={"level": "info", "data": message})


def ask_now(request: Json) -> Json:
    number = next(question_ids)
    replies = questions[number] = queue.Queue()
    send(id=number, **request)
    reply = replies.get()
    if "error" in reply:
        raise RpcError(-32603, reply["error"]["message"])
    return dict(reply["result"])


def form(message: str, **fields: Json) -> Json:
    required = [name for name, schema in fields.items() if "default" not in schema]
    schema = {"type": "object", "properties": fields, "required": required}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def sample(prompt: str) -> Json:
    params = {"messages": [user(text(prompt))], "maxTokens": 100}
    return {"method": "sampling/createMessage", "params": params}


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def user(content: Json) -> Json:
    return {"role": "user", "content": content}


def embedded(uri: str, kind: str, words: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": kind, "text": words}}


def content(*blocks: Json) -> Json:
    return {"content": list(blocks)}


def say(words: object) -> Json:
    return content(text(str(words)))


STRING = {"type": "string"}
NAME = form("What is your name?", name=STRING)
CONFIRM = form("Please confirm", ok={"type": "boolean"})
OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}
TITLED = [{"const": f"value{n}", "title": f"Option {n}"} for n in (1, 2, 3)]
DEFAULTS = form(
    "Please review",
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
ENUMS = form(
    "Please choose",
    untitledSingle=OPTIONS,
    titledSingle={"type": "string", "oneOf": TITLED},
    legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
    untitledMulti={"type": "array", "items": OPTIONS},
    titledMulti={"type": "array", "items": {"anyOf": TITLED}},
)


def with_logging(request: Request) -> Json:
    for message in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        request.log(message)
        time.sleep(0.05)
    return say("Logged")


def with_progress(request: Request) -> Json:
    for done in (0, 50, 100):
        if (token := request.meta("progressToken")) is not None:
            params = {"progressToken": token, "progress": done, "total": 100}
            send(method="notifications/progress", params=params)
        time.sleep(0.05)
    return say("Finished")


def multi_round(request: Request) -> Json:
    if request.state() != "second":
        request.ask("first", step1=NAME)
    return say(request.ask("second", step2=form("What is your favorite color?", color=STRING)))


def within_capabilities(request: Request) -> Json:
    kinds = {"elicitation": NAME, "sampling": sample("Hello")}
    return say(request.ask(None, **{kind: question for kind, question in kinds.items() if request.can(kind)}))


def needs_sampling(request: Request) -> Json:
    if not request.can("sampling"):
        raise RpcError(-32021, "Sampling is needed", {"requiredCapabilities": {"sampling": {}}})
    return say("Sampling is there")


def grow(kind: str, table: dict[str, Any], entry: Any) -> Json:
    table[f"added_{len(table)}"] = entry
    for number, wanted in list(listeners.items()):
        if wanted.get(f"{kind}ListChanged"):
            params = {"_meta": {META + "subscriptionId": number}}
            send(method=f"notifications/{kind}/list_changed", params=params)
    return say("Changed")


@dataclass
class Task:
    """It ends with `outcome` once its time has come and its questions are answered."""

    outcome: Json
    due: float
    questions: Json
    id: str = field(default_factory=secrets.token_hex)
    created: str = field(default_factory=lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))

    def describe(self) -> Json:
        state = self.outcome if time.monotonic() >= self.due else {"status": "working"}
        if self.questions:
            state = {"status": "input_required", "inputRequests": dict(self.questions)}
        times = {"createdAt": self.created, "lastUpdatedAt": self.created}
        return {"taskId": self.id, "ttlMs": 600_000, "pollIntervalMs": 100} | times | state


tasks: dict[str, Task] = {}


def start_task(request: Request, seconds: float, outcome: Json, **asked: Json) -> Json:
    if TASKS not in (request.meta(META + "clientCapabilities") or {}).get("extensions", {}):
        raise RpcError(-32021, "Tasks are needed", {"requiredCapabilities": {"extensions": {TASKS: {}}}})
    task = Task(outcome, time.monotonic() + seconds, asked)
    tasks[task.id] = task
    return task.describe() | {"resultType": "task", "status": "working"}


def serve_task(method: str, params: Json) -> Json:
    if (task := tasks.get(params["taskId"])) is None:
        raise RpcError(-32602, "Unknown task")
    if method == "tasks/cancel":
        task.outcome, task.due, task.questions = {"status": "cancelled"}, 0, {}
    for key in params.get("inputResponses", {}):
        task.questions.pop(key, None)
    return task.describe() if method == "tasks/get" else {}


def completed(words: object, **more: Any) -> Json:
    return {"status": "completed", "result": say(words) | more}


TOOLS: dict[str, Callable[[Request], Json]] = {
    "greet": lambda r: say(f"Hello, {r.argument('name')}!"),
    "slow_compute": lambda r: start_task(r, r.argument("seconds") or 0, completed("Computed")),
    "failing_job": lambda r: start_task(r, 1, completed("It went wrong", isError=True)),
    "protocol_error_job": lambda r: start_task(
        r, 0, {"status": "failed", "error": {"code": -32603, "message": "It broke"}}
    ),
    "confirm_delete": lambda r: start_task(r, 0, completed("Deleted"), confirm=CONFIRM),
    "multi_input": lambda r: start_task(r, 0, completed("Answered"), name=NAME, confirm=CONFIRM),
    "test_tool_with_task": lambda r: start_task(r, 0, completed(r.ask(user_name=NAME))),
    "test_simple_text": lambda _: say("This is a simple text response for testing."),
    "test_image_content": lambda _: content(IMAGE),
    "test_audio_content": lambda _: content({"type": "audio", "data": WAV, "mimeType": "audio/wav"}),
    "test_embedded_resource": lambda _: content(
        embedded("test://embedded-resource", "text/plain", "This is an embedded resource content.")
    ),
    "test_multiple_content_types": lambda _: content(
        text("Multiple content types test:"),
        IMAGE,
        embedded("test://mixed-content-resource", "application/json", '{"test":"data","value":123}'),
    ),
    "test_error_handling": lambda _: say("This tool intentionally returns an error") | {"isError": True},
    "test_tool_with_logging": with_logging,
    "test_logging_tool": with_logging,
    "test_reconnection": with_logging,
    "test_tool_with_progress": with_progress,
    "test_sampling": lambda r: say(f"LLM response: {r.ask(reply=sample(r.argument('prompt')))}"),
    "test_elicitation": lambda r: say(
        f"User response: {r.ask(user=form(r.argument('message'), username=STRING, email=STRING))}"
    ),
    "test_elicitation_sep1034_defaults": lambda r: say(f"Elicitation completed: {r.ask(user=DEFAULTS)}"),
    "test_elicitation_sep1330_enums": lambda r: say(f"Elicitation completed: {r.ask(user=ENUMS)}"),
    "test_streaming_elicitation": lambda r: say(r.ask(user_name=NAME)),
    "test_input_required_result_elicitation": lambda r: say(f"Hello, {r.ask(user_name=NAME)}!"),
    "test_input_required_result_sampling": lambda r: say(
        r.ask(capital_question=sample("What is the capital of France?"))
    ),
    "test_input_required_result_list_roots": lambda r: say(r.ask(client_roots=ROOTS)),
    "test_input_required_result_request_state": lambda r: say(f"state-ok {r.ask('asked', confirm=CONFIRM)}"),
    "test_input_required_result_tampered_state": lambda r: say(r.ask("asked", confirm=CONFIRM)),
    "test_input_required_result_multiple_inputs": lambda r: say(
        r.ask("asked", user_name=NAME, greeting=sample("Generate a greeting"), client_roots=ROOTS)
    ),
    "test_input_required_result_multi_round": multi_round,
    "test_input_required_result_capabilities": within_capabilities,
    "json_schema_2020_12_tool": lambda r: say(r.argument("name")),
    "test_mirrored_argument": lambda r: say(r.argument("region")),
    "test_missing_capability": needs_sampling,
    "test_trigger_tool_change": lambda _: grow("tools", TOOLS, TOOLS["test_simple_text"]),
    "test_trigger_prompt_change": lambda _: grow("prompts", PROMPTS, PROMPTS["test_simple_prompt"]),
}

PROMPTS: dict[str, Callable[[Request], list[Json]]] = {
    "test_simple_prompt": lambda _: [text("This is a simple prompt for testing.")],
    "test_prompt_with_arguments": lambda r: [
        text(f"Prompt with arguments: arg1='{r.argument('arg1')}', arg2='{r.argument('arg2')}'")
    ],
    "test_prompt_with_embedded_resource": lambda r: [
        embedded(r.argument("resourceUri"), "text/plain", "Embedded resource content for testing."),
        text("Please process the embedded resource above."),
    ],
    "test_prompt_with_image": lambda _: [IMAGE, text("Please analyze the image above.")],
    "test_input_required_result_prompt": lambda r: [
        text(str(r.ask(user_context=form("What context should the prompt use?", context=STRING))))
    ],
}

ARGUMENTS = {
    "test_sampling": ["prompt"],
    "test_elicitation": ["message"],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
}

SCHEMAS: dict[str, Json] = {
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": STRING}}},
        "properties": {"name": STRING, "address": {"$ref": "#/$defs/address"}, "phone": STRING},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["address"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["name"]},
        "else": {"required": ["phone"]},
        "additionalProperties": False,
    },
    "test_mirrored_argument": {"properties": {"region": STRING | {"x-mcp-header": "Region"}}},
}

SKILL = "skill://greeting/SKILL.md"
FRONTMATTER = {"name": "greeting", "description": "Greet a person by name"}
SKILL_FILES = {
    SKILL: f"---\n{json.dumps(FRONTMATTER)}\n---\n\nUse a phrase from references/phrases.md.\n",
    "skill://greeting/references/phrases.md": "Good morning.\n",
}


def describe_skill() -> Json:
    files = [
        {"uri": uri, "digest": f"sha256:{hashlib.sha256(words.encode()).hexdigest()}", "size": len(words)}
        for uri, words in SKILL_FILES.items()
    ]
    return {"uri": SKILL, "frontmatter": FRONTMATTER, "resources": files}


def read_directory(uri: str) -> list[Json]:
    paths = [file.removeprefix(f"{uri}/") for file in SKILL_FILES if file.startswith(f"{uri}/")]
    if not paths:
        raise RpcError(-32602, "Not a directory")
    kinds = {path.split("/")[0]: "inode/directory" if "/" in path else "text/markdown" for path in paths}
    return [{"uri": f"{uri}/{name}", "name": name, "mimeType": kind} for name, kind in kinds.items()]


RESOURCES = {
    "test://static-text": {
        "mimeType": "text/plain",
        "text": "This is the content of the static text resource.",
    },
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}


def read(request: Request) -> Json:
    uri = request.params["uri"]
    if match := re.fullmatch(r"test://template/([^/]+)/data", uri):
        data = {"id": match[1], "templateTest": True, "data": f"Data for ID: {match[1]}"}
        return {"uri": uri, "mimeType": "application/json", "text": json.dumps(data)}
    if uri in SKILL_FILES:
        return {"uri": uri, "mimeType": "text/markdown", "text": SKILL_FILES[uri]}
    if uri not in RESOURCES:
        raise RpcError(-32602 if request.is_stateless() else -32002, "Resource not found", {"uri": uri})
    return {"uri": uri, **RESOURCES[uri]}


def describe(name: str, **more: Any) -> Json:
    return {"name": name, "description": name.replace("_", " "), **more}


def schema_of(tool: str) -> Json:
    return {"type": "object", "properties": dict.fromkeys(ARGUMENTS.get(tool, []), STRING)} | SCHEMAS.get(
        tool, {}
    )


def arguments_of(prompt: str) -> list[Json]:
    return [{"name": name, "required": True} for name in ARGUMENTS.get(prompt, [])]


def answer(method: str, request: Request) -> Json:
    name = request.params.get("name", "")
    match method:
        case "initialize":
            return {"protocolVersion": "2025-11-25", "capabilities": CAPABILITIES, "serverInfo": INFO}
        case "server/discover":
            capabilities = {**CAPABILITIES, "extensions": {TASKS: {}, SKILLS: {"directoryRead": True}}}
            return {"supportedVersions": ["2026-07-28"], "capabilities": capabilities}
        case "tasks/get" | "tasks/update" | "tasks/cancel":
            return serve_task(method, request.params)
        case "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe":
            return {}
        case "tools/list":
            return {"tools": [describe(tool, inputSchema=schema_of(tool)) for tool in list(TOOLS)]}
        case "tools/call" if name in TOOLS:
            return TOOLS[name](request)
        case "prompts/list":
            return {"prompts": [describe(prompt, arguments=arguments_of(prompt)) for prompt in list(PROMPTS)]}
        case "prompts/get" if name in PROMPTS:
            return {"messages": [user(block) for block in PROMPTS[name](request)]}
        case "resources/list":
            listed = [describe(uri.removeprefix("test://"), uri=uri) for uri in RESOURCES]
            return {"resources": [*listed, {"uri": SKILL, "mimeType": "text/markdown", **FRONTMATTER}]}
        case "resources/templates/list":
            return {"resourceTemplates": [describe("template", uriTemplate="test://template/{id}/data")]}
        case "resources/read":
            return {"contents": [read(request)]}
        case "resources/directory/read":
            return {"resources": read_directory(request.params["uri"])}
        case "skills/list":
            return {"skills": [describe_skill()]}
        case "skills/get" if request.params["uri"] == SKILL:
            return {"skill": describe_skill()}
        case "completion/complete":
            return {"completion": {"values": ["paris", "park", "party"], "total": 3, "hasMore": False}}
        case "skills/get":
            raise RpcError(-32602, "Unknown skill")
        case "tools/call" | "prompts/get":
            raise RpcError(-32602, f"Unknown name: {name}")
    raise RpcError(-32601, "Method not found")


def serve(number: Any, method: str, request: Request) -> None:
    try:
        result = answer(method, request)
        if request.is_stateless():
            result.setdefault("resultType", "complete")
            if method.endswith(("/list", "/read", "/discover", "skills/get")):
                result |= {"ttlMs": 0, "cacheScope": "private"}
        send(id=number, result=result)
    except InputRequired as needed:
        send(id=number, result=needed.result)
    except RpcError as failure:
        send(id=number, error=failure.error)


def main() -> None:
    for line in sys.stdin:
        message = json.loads(line)
        number, method, params = message.get("id"), message.get("method"), message.get("params", {})
        if method is None:
            questions.pop(number).put(message)
        elif method == "notifications/cancelled":
            listeners.pop(params["requestId"], None)
        elif method == "subscriptions/listen":
            wanted = listeners[number] = params["notifications"]
            granted = {"_meta": {META + "subscriptionId": number}, "notifications": wanted}
            send(method="notifications/subscriptions/acknowledged", params=granted)
        elif number is not None:
            threading.Thread(target=serve, args=(number, method, Request(params)), daemon=True).start()


if __name__ == "__main__":
    main()
