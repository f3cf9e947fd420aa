import asyncio
import contextvars
import gc
import pickle
import re
from pathlib import Path

import pytest
from conftest import wait_until

import hermes_mcp
from hermes_mcp import Hub, Sample

ECHO, ASK = "mcp__demo__echo", "mcp__demo__ask"


class LoopWithoutReaders(asyncio.SelectorEventLoop):
    """As on Windows."""

    def add_reader(self, *_):
        raise NotImplementedError


@pytest.fixture(params=[asyncio.SelectorEventLoop, LoopWithoutReaders])
def run(request):
    with asyncio.Runner(loop_factory=request.param) as runner:
        yield lambda test: runner.run(asyncio.wait_for(test(), 60))


def test_calls_overlap_and_each_gets_its_own_result(run, demo):
    demo.configure(supports_parallel_tool_calls=True)

    @run
    async def _():
        async with Hub.from_file(demo.config) as hub:
            assert hub.definitions("openai")[0]["function"]["name"] == hub.tools()[0].name == ECHO
            held = asyncio.create_task(hub.call("mcp__demo__wait", {"gate": str(Path("gate").resolve())}))
            texts = [f"naïve 🙂 {number}" for number in range(200)]
            outputs = await asyncio.gather(*(hub.call(ECHO, {"text": text}) for text in texts))
            assert [output.text for output in outputs] == texts and not held.done()
            Path("gate").touch()
            assert not (await held).is_error
        assert demo.survivors() == []


def test_cancelling_a_task_cancels_its_call(run, demo):
    @run
    async def _():
        async with Hub() as hub:
            call = asyncio.create_task(hub.call("mcp__demo__hang"))
            await asyncio.to_thread(wait_until, lambda: demo.events("call"))
            call.cancel()
            with pytest.raises(asyncio.CancelledError):
                await call
            wait_until(lambda: demo.received("notifications/cancelled"))
            assert (await hub.call(ECHO, {"text": "on"})).for_model() == '{"result":"on"}'


def test_a_lost_write_is_a_typed_error_and_events_tell_of_the_restart(run, demo):
    @run
    async def _():
        async with Hub() as hub:
            events = hub.events()
            with pytest.raises(hermes_mcp.OutcomeUnknownError) as raised:
                await hub.call("mcp__demo__crash")
            error = pickle.loads(pickle.dumps(raised.value))
            assert (error.code, error.server, error.may_have_run) == ("outcome_unknown", "demo", True)
            assert "outcome_uncertain" in error.for_model()
            async for event in events:
                if event["type"] == "state" and event["state"] == "ready":
                    break
            assert ((await hub.status())[0]["restarts"], len(demo.events("call"))) == (1, 1)
        assert all(event["type"] for event in [event async for event in events])


def test_hooks_answer_in_the_callers_context(run):
    colour = contextvars.ContextVar("colour")

    async def prompter(prompt):
        assert (prompt.server, prompt.message, prompt.user) == ("demo", "Which colour?", "ada")
        await asyncio.sleep(0)
        return {prompt.fields[0].name: colour.get()}

    def sampler(request):
        return Sample(request.messages[0]["content"].upper(), model="loud")

    @run
    async def _():
        async with Hub(prompter=prompter, sampler=sampler) as hub:
            colour.set("teal")
            assert '"content":{"colour":"teal"}' in (await hub.user("ada").call(ASK)).text
            assert "NAME A COLOUR." in (await hub.call(ASK, {"method": "sampling/createMessage"})).text


def test_a_hook_is_cancelled_when_its_time_is_up_or_its_call_is(run, demo):
    @run
    async def _():
        asked, cancelled = asyncio.Event(), asyncio.Queue()

        async def prompter(_):
            asked.set()
            try:
                await asyncio.Future()
            finally:
                cancelled.put_nowait(None)

        async with Hub(prompter=prompter) as hub:
            call = asyncio.create_task(hub.call(ASK))
            await asked.wait()
            call.cancel()
            await cancelled.get()
            demo.configure(elicitation={"timeout": "10ms"})
            assert (await hub.reload())["updated"] == ["demo"]
            assert '"action":"cancel"' in (await hub.call(ASK)).text
            await cancelled.get()


def test_one_hub_serves_one_loop_after_another_and_none_is_kept():
    hub = Hub()

    def descriptors_after_a_call():
        assert asyncio.run(hub.call(ECHO, {"text": "hi"})).text == "hi"
        gc.collect()
        return len(list(Path("/proc/self/fd").iterdir()))

    first = descriptors_after_a_call()
    assert [descriptors_after_a_call() for _ in range(50)][-1] < first + 20
    asyncio.run(hub.shutdown())


def test_every_code_of_the_library_has_its_exception():
    source = (Path(__file__).parents[3] / "src/api/error/mod.rs").read_text()
    # Only a hook of a Rust host refuses.
    codes = set(re.findall(r'Self::\w+ => "(\w+)"', source)) | {"config"}
    assert {kind.code for kind in hermes_mcp.McpError.__subclasses__()} == codes


@pytest.mark.parametrize("error", [asyncio.CancelledError(), ValueError("\udcff")], ids=["cancelled", "odd"])
def test_a_hook_that_ends_without_an_answer_declines(run, error):
    async def prompter(_):
        raise error

    @run
    async def _():
        async with Hub(prompter=prompter) as hub:
            assert '"action":"decline"' in (await hub.call(ASK)).text
