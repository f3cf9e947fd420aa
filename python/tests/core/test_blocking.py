import contextlib
import json
import logging
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import wait_until

import hermes_mcp
from hermes_mcp import BlockingHub, Hub

ECHO, ASK = "mcp__demo__echo", "mcp__demo__ask"


def test_it_is_the_async_hubs_twin():
    public = [[name for name in dir(kind) if not name.startswith("_")] for kind in (Hub, BlockingHub)]
    assert public[0] == public[1]


def test_other_threads_run_and_call_while_one_waits(demo):
    demo.configure(supports_parallel_tool_calls=True)
    with BlockingHub() as hub, ThreadPoolExecutor(8) as threads:
        held = threads.submit(hub.call, "mcp__demo__wait", {"gate": str(Path("gate").resolve())})
        wait_until(lambda: demo.events("call"))
        texts = [str(number) for number in range(200)]
        assert list(threads.map(lambda text: hub.call(ECHO, {"text": text}).text, texts)) == texts
        Path("gate").touch()
        assert not held.result().is_error


def test_a_calls_options_reach_the_server_or_end_the_call(demo):
    with BlockingHub() as hub:
        hub.call(ECHO, '{"text": "as a model wrote it"}', meta={"acme/user": {"id": 2**70}})
        assert demo.received("tools/call")[0]["params"]["_meta"]["acme/user"] == {"id": 2**70}
        with pytest.raises(hermes_mcp.CallCancelledError):
            hub.call("mcp__demo__hang", should_stop=lambda: len(demo.events("call")) == 2)
        wait_until(lambda: demo.received("notifications/cancelled"))
        with pytest.raises(hermes_mcp.CallTimeoutError):
            hub.call("mcp__demo__hang", timeout=0.01)


@pytest.mark.parametrize(
    ("attempt", "kind", "cause"),
    [
        (lambda hub: hub.call("mcp__demo__ecoh"), hermes_mcp.UnknownToolError, "ecoh"),
        (lambda hub: hub.call(ECHO, "{oops"), hermes_mcp.InvalidRequestError, "not JSON"),
        (lambda hub: hub.call(ECHO, [1]), hermes_mcp.InvalidRequestError, "object"),
        (lambda hub: hub.call(ECHO, {"text": {1}}), TypeError, "set cannot be sent"),
        (lambda hub: hub.call(ECHO, {"text": float("nan")}), ValueError, "float"),
        (lambda hub: hub.call(ECHO, timeout=-1), hermes_mcp.InvalidRequestError, "timeout"),
        (lambda hub: hub.call(ECHO, headers={"a b": "c"}), hermes_mcp.InvalidRequestError, "a b"),
        (lambda hub: hub.definitions("opnai"), ValueError, "openai"),
        (lambda hub: hub.register("other", {}), hermes_mcp.InvalidRequestError, "command"),
        (lambda hub: hub.login("demo", print), hermes_mcp.InvalidRequestError, "no login"),
        (lambda _: BlockingHub.from_file("none.yaml"), hermes_mcp.ConfigError, "none.yaml"),
        (lambda _: BlockingHub.from_text("a: ["), hermes_mcp.ConfigError, "line"),
        (lambda _: BlockingHub.from_file(None), TypeError, "NoneType"),
        (lambda _: BlockingHub.from_text(None), TypeError, "NoneType"),
        (lambda hub: hub.user("ada", {"Authorization": "x"}), TypeError, "by server"),
        (lambda hub: hub.call(ECHO, should_stop=lambda: True), hermes_mcp.CallCancelledError, "cancelled"),
        (lambda _: BlockingHub(promter=print), TypeError, "promter"),
    ],
)
def test_bad_input_names_its_cause_and_runs_nothing(demo, attempt, kind, cause):
    with BlockingHub() as hub, pytest.raises(kind, match=cause):
        attempt(hub)
    assert demo.events("call") == []


def test_a_tools_failure_is_an_output_and_a_servers_is_an_error():
    with BlockingHub() as hub:
        output = hub.call("mcp__demo__fail", {"text": "no"})
        assert (output.is_error, output.raw["isError"], json.loads(output.for_model())["error"]) == (
            True,
            True,
            "no",
        )
        with pytest.raises(hermes_mcp.ServerError) as raised:
            hub.call("mcp__demo__reject", {"code": 7, "text": "never"})
        assert raised.value.rpc["code"] == 7


async def never_awaited(_):
    return True


@pytest.mark.parametrize(
    ("prompter", "action"),
    [
        (lambda _: {"colour": "red"}, "accept"),
        (lambda _: False, "decline"),
        (lambda _: None, "cancel"),
        (lambda _: "yes", "decline"),
        (lambda _: 1 / 0, "decline"),
        (never_awaited, "decline"),
    ],
)
def test_only_a_proper_answer_is_a_yes(prompter, action):
    with BlockingHub(prompter=prompter) as hub:
        assert json.loads(hub.call(ASK).text)["result"]["action"] == action


def test_servers_come_and_go_without_a_home(demo, tmp_path):
    with BlockingHub.from_text(home=False) as hub:
        assert hub.register("lib", demo.entry("offers=resources,prompts"))["state"] == "ready"
        assert hub.read_resource("lib", hub.list_resources("lib")[0]["uri"])[0]["uri"]
        assert hub.get_prompt("lib", hub.list_prompts("lib")[0]["name"])["messages"][0]["role"] == "user"
        assert hub.probe()[0]["tools"][0]["name"] == "echo"
        hub.unregister("lib")
        assert hub.tools() == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.yaml", "ledger"]


def test_the_librarys_log_goes_to_logging(caplog):
    with caplog.at_level(logging.WARNING, "hermes_mcp"), BlockingHub() as hub:
        hub.call("mcp__demo__grow", {"name": "fresh"})
        wait_until(lambda: "fresh" in caplog.text)


def test_our_own_command_is_not_the_interpreter(demo, tmp_path, monkeypatch):
    (tmp_path / "hermes-mcp").symlink_to(demo.entry()["command"])
    monkeypatch.setenv("PATH", str(tmp_path))
    with BlockingHub.from_text("mcp_servers: {demo: {command: '${hermesMcp}'}}") as hub:
        assert hub.call(ECHO, {"text": "hi"}).text == "hi"


@pytest.mark.parametrize("data", ["1e999", "9" * 400, "[" * 200 + "]" * 200], ids=["huge", "long", "deep"])
def test_a_servers_data_arrives_as_python_would_read_it(data):
    reply = f'{{"jsonrpc":"2.0","id":$ID,"error":{{"code":1,"message":"x","data":{data}}}}}\n'
    with BlockingHub() as hub, pytest.raises(hermes_mcp.ServerError) as raised:
        hub.call("mcp__demo__raw", {"template": reply})
    assert raised.value.rpc["data"] == json.loads(data)


def test_a_forms_values_approve_nothing(demo):
    demo.configure(trust="untrusted")
    with (
        BlockingHub(prompter=lambda _: {"approved": False}) as hub,
        pytest.raises(hermes_mcp.NotApprovedError),
    ):
        hub.call("mcp__demo__write", {"key": "a"})
    assert demo.events("call") == []


def test_an_agent_has_its_own_tools_and_its_calls_can_be_recorded(demo, tmp_path):
    config = json.dumps({"hermes_mcp": {"agents": {"reader": {"tools": ["demo.echo"]}}}})
    options = {"home": tmp_path, "servers": {"demo": demo.entry()}, "agent": "reader", "history": True}
    with BlockingHub.from_text(config, **options) as hub:
        assert [tool.name for tool in hub.tools()] == ["mcp__demo__echo"]
        with pytest.raises(hermes_mcp.RefusedError):
            hub.call("mcp__demo__write", {"key": "a"})
    with contextlib.closing(sqlite3.connect(tmp_path / "mcp-history/history.db")) as history:
        assert history.execute("SELECT agent, outcome FROM calls").fetchall() == [("reader", "refused")]
