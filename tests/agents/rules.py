"""Two real agents on one daemon: each has its own tools, and a call waits for a yes from another terminal."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from clients import CLIENTS, ClaudeCode
from jobs import ADOPTED, ANSWER, READ, TEXT, WRITE
from model import Step
from scenario import Scenario, expect
from user import Job, User, Way, note_server
from waiting import wait_until

SETTINGS = """
hermes_mcp:
  rules:
    - {ask: "notes.write-*"}
  agents:
    reviewer: {read_only: true}
    coder: {rules: [{deny: "notes.delete-*"}]}
"""


def offered(user: User) -> list[str]:
    return [verb for verb in ("read", "write", "delete") if user.model.matching(f"notes.*{verb}.note")]


def answered(user: User, answer: str, step: Step) -> Job:
    """Runs a job whose one call waits, and gives it this answer."""

    def waiting() -> list[dict[str, object]]:
        calls: list[dict[str, object]] = json.loads(user.hermes_mcp("pending", "--json"))
        return calls

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(user.job, step)
        wait_until(lambda: job.done() or waiting(), "the call waits")
        assert not job.done(), f"the call did not wait: {job.result()}"
        [call] = waiting()
        expect(
            (call["agent"], call["tool"], call["arguments"]), ("coder", "write-note", {"text": TEXT}), "it"
        )
        expect((user.home / "calls").read_text(), "", "calls before the answer")
        user.hermes_mcp("pending", answer, str(call["id"]))
        return job.result()


def two_agents(coder: User) -> None:
    other = CLIENTS["codex" if isinstance(coder.client, ClaudeCode) else "claude-code"]
    reviewer = User(coder.home, other, coder.way, coder.binary)
    coder.write(".hermes/config.yaml", SETTINGS)
    try:
        for user, agent in ((coder, "coder"), (reviewer, "reviewer")):
            user.add_allowed("notes", note_server("notes"))
            user.adopt("--shared", "--agent", agent)

        def count_daemons() -> None:
            rows = json.loads(coder.hermes_mcp("status", "--json"))
            expect(len({row["gateway"] for row in rows if "clients" in row}), 1, f"daemons in {rows}")

        expect(reviewer.job(READ, WRITE).calls, ["notes.read"], "the reviewer's calls")
        expect(offered(reviewer), ["read"], "the reviewer's tools")

        allowed = answered(coder, "allow", replace(WRITE, before=count_daemons))
        expect(offered(coder), ["read", "write"], "the coder's tools")
        assert allowed.calls == ["notes.write"] and ANSWER in allowed.results[0], allowed
        denied = answered(coder, "deny", WRITE)
        assert not denied.calls and "notes.write-*" in denied.results[0], denied
    finally:
        reviewer.model.stop()
        coder.hermes_mcp("stop")
    calls = json.loads(coder.hermes_mcp("history", "--json"))
    ended = [(call["agent"], call["outcome"]) for call in calls]
    expect(ended, [("reviewer", "ok"), ("coder", "ok"), ("coder", "not_approved")], "the history")


def with_full_access(coder: User) -> None:
    """Codex then accepts a plain question by itself."""
    coder.configure(
        {coder.client.user_file: {"approval_policy": "never", "sandbox_mode": "danger-full-access"}}
    )
    two_agents(coder)


SCENARIOS = [
    Scenario("two-agents-full-access", with_full_access, (Way.WRAP,), lambda client: client.id == "codex"),
    Scenario("two-agents", two_agents, ADOPTED, lambda client: client.id in ("claude-code", "codex")),
]
