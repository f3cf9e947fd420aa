"""Whatever worked directly works through hermes-mcp, and some things work better."""

import json
import os
import re
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path

from clients import ClaudeCode, HermesAgent
from model import Step
from scenario import Scenario, expect
from user import HERE, Job, Start, User, Way, note_server, witnessed
from waiting import wait_until

TEXT = "naïve 日本語"
ANSWER = f"Noted: {TEXT}"
READ = Step("notes.*read.note", {"text": TEXT})
WRITE = Step("notes.*write.note", {"text": TEXT})
ADOPTED = (Way.WRAP, Way.CONNECT)


def expect_supervision(user: User, name: str = "notes") -> None:
    expect(user.supervised(name), user.way != Way.DIRECT, f"`{name}` ran under hermes-mcp")


def expect_one_read(user: User, step: Step = READ) -> None:
    expect(user.job(step).calls, ["notes.read"], "calls")
    expect_supervision(user)


def plain(user: User) -> None:
    user.add_allowed("notes", note_server("notes"))
    user.adopt()
    job = user.job(READ, WRITE, replace(WRITE, arguments={"text": ""}))
    expect(job.calls, ["notes.read", "notes.write", "notes.write"], "calls")
    for result, answer in zip(job.results, [ANSWER, ANSWER, "The text is empty."], strict=True):
        assert answer in result, result
    [tool] = user.model.matching(READ.pattern)
    expect(tool.parameters["required"], ["text"], "required parameters")
    expect_supervision(user)


def beside(user: User, neighbour: list[str]) -> None:
    user.add_allowed("notes", note_server("notes"))
    if user.way == Way.CONNECT:
        user.adopt()
        put_behind_gateway(user, neighbour)
        expect_one_read(user)
        return

    user.add("other", neighbour, user.client.impatience())
    user.adopt("--no-test")
    if isinstance(user.client, ClaudeCode):
        # It has one time limit for all servers. So it starts at once, and the model bides its time.
        user.env["CLAUDE_CODE_MCP_STARTUP_WAIT_MS"] = "0"
        expect_one_read(user, replace(READ, meanwhile="CronList"))
    else:
        expect_one_read(user)


def put_behind_gateway(user: User, neighbour: list[str]) -> None:
    """`connect` would leave it in the client. Once it has been tried, any wait for it is made endless."""
    added = user.hermes_mcp(
        "add", "--json", "--no-test", "--connect-timeout", "1h", "other", "--", *neighbour
    )
    config = Path(json.loads(added)[0]["file"])
    servers = config.read_text()
    config.write_text(f"{servers}\nhermes_mcp:\n  startup_wait: 1s\n")
    user.job(replace(READ, before=lambda: wait_until(lambda: user.starts("other"), "it is tried")))
    config.write_text(f"{servers}\nhermes_mcp:\n  startup_wait: 1h\n")


def beside_broken(user: User) -> None:
    beside(user, witnessed("other", "false"))


def beside_hung(user: User) -> None:
    beside(user, witnessed("other", sys.executable, "-c", "import sys; sys.stdin.read()"))


def has_ended(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def told_of_lost_state(job: Job) -> list[bool]:
    """For each result, whether the server's answer is followed by that note."""
    assert all(ANSWER in result for result in job.results), job.results
    tails = [result.partition(ANSWER)[2] for result in job.results]
    return [bool(re.search(r"\bstate\b", tail) and re.search(r"\b(lost|gone)\b", tail)) for tail in tails]


def killed(user: User) -> None:
    def kill() -> None:
        start = user.latest_start("notes")
        os.kill(start.pid, signal.SIGKILL)
        wait_until(lambda: has_ended(start.pid), "the server has ended")

    user.add_allowed("notes", note_server("notes"))
    user.adopt()
    job = user.job(READ, replace(WRITE, before=kill), READ)
    expect_supervision(user)
    if user.way == Way.DIRECT:
        # Some clients start the server again and some do not. None says what that means.
        expect(job.calls[0], "notes.read", "the first call")
        assert not any(re.search(r"\bstate\b", result) for result in job.results), job.results
        return
    expect(job.calls, ["notes.read", "notes.write", "notes.read"], "calls")
    expect(told_of_lost_state(job), [False, True, False], f"notes of lost state in {job.results}")


def crashing(user: User) -> None:
    def wait_for_crash() -> None:
        # The server writes down its id before it answers.
        pid = int((user.home / "notes.fragile").read_text())
        wait_until(lambda: has_ended(pid), "the server has crashed")

    user.add_allowed("notes", note_server("notes"))
    user.write("notes.fragile", "")
    user.adopt()
    again = replace(READ, before=wait_for_crash)
    job = user.job(READ, again, again)
    expect(job.calls, ["notes.read"] * 3, "calls")
    expect(told_of_lost_state(job), [False, True, True], f"notes of lost state in {job.results}")
    expect_supervision(user)


def cached_start(user: User) -> None:
    user.add_allowed("notes", note_server("notes"))
    user.adopt()
    expect_one_read(user)
    # The server stays silent until the model has been offered its tools.
    hold = user.home / "notes.hold"
    hold.touch()
    try:
        expect_one_read(user, replace(READ, before=hold.unlink))
    finally:
        hold.unlink(missing_ok=True)


def start_in_a_job(user: User) -> Start:
    expect(user.job(READ).calls, ["notes.read"], "calls")
    return user.latest_start("notes")


def surroundings(user: User) -> None:
    client = user.client
    folder = user.home / "a folder" if client.has_cwd else user.project
    folder.mkdir(exist_ok=True)
    user.env |= {"SHELL_SETTING": "from the shell", "SHELL_TOKEN": "made-up"}
    own = {"PLAIN": "a 'b' c=d", "NOTES_TOKEN": "made-up-token"}
    keys = {client.env_key: own} | ({"cwd": str(folder)} if client.has_cwd else {})
    user.add_allowed("notes", note_server("notes", "two words", "--flag", "~/x"), keys)

    direct = start_in_a_job(user)
    user.adopt()
    adopted = start_in_a_job(user)
    expect_supervision(user)
    expect((direct.cwd, adopted.cwd), (str(folder), str(folder)), "directories")
    expect(adopted.command, direct.command, "command")
    expect({name: adopted.env.get(name) for name in own}, own, "the entry's variables")
    # Behind `connect` a server gets only a few of the client's variables, by design.
    if user.way != Way.CONNECT:
        before, after = steady_environment(user, direct), steady_environment(user, adopted)
        expect(before.items() ^ after.items(), set(), "variables that changed")


def references(user: User) -> None:
    """The clients disagree on which of these are variables, and hermes-mcp must not add an opinion."""
    words = {"BRACED": "${SHELL_SETTING}", "BARE": "$SHELL_SETTING", "PREFIXED": "{env:SHELL_SETTING}"}
    user.env["SHELL_SETTING"] = "from the shell"
    user.add_allowed("notes", note_server("notes", *words.values()), {user.client.env_key: words})

    direct = start_in_a_job(user)
    user.adopt()
    adopted = start_in_a_job(user)
    expect(adopted.command[-len(words) :], direct.command[-len(words) :], "arguments")
    expect([adopted.env[name] for name in words], [direct.env[name] for name in words], "variables")
    # `connect` leaves a server in the client if it needs variables that the client may not pass on.
    if user.way != Way.CONNECT:
        expect_supervision(user)


def steady_environment(user: User, start: Start) -> dict[str, str]:
    """Without what the client itself varies."""
    env = {name: value for name, value in start.env.items() if name not in user.client.volatile}
    # Codex puts a new folder on the PATH at each launch, and Hermes Agent that of the entry's command.
    env["PATH"] = re.sub(r"codex-arg0\w+", "codex-arg0", env["PATH"])
    if isinstance(user.client, HermesAgent):
        env["PATH"] = env["PATH"].replace(f"{user.binary.parent}:", "")
    return env


def roots(user: User) -> None:
    user.add_allowed("notes", note_server("notes", "--roots"))
    user.adopt()
    [result] = user.job(READ).results
    assert user.project.as_uri() in result, f"the server had no roots at its first call: {result}"
    expect_supervision(user)


def filesystem_server(user: User) -> None:
    def wait_for_roots() -> None:
        # The server takes calls before it has read the answer to its question.
        said = user.home / "files.stderr"
        wait_until(
            lambda: said.exists() and "Updated allowed directories" in said.read_text(), "it has roots"
        )

    user.add_allowed("files", witnessed("files", "mcp-server-filesystem"))
    user.adopt()
    ask = Step("list_allowed_directories")
    # A stateless client can be asked for its roots only in the course of a call.
    job = user.job(ask, replace(ask, before=wait_for_roots))
    assert str(user.project) in job.results[-1], job.results
    expect_supervision(user, "files")


def copied_project(user: User) -> None:
    """A colleague's clone: another folder, and nothing of hermes-mcp's but the command on the PATH."""
    client = user.client
    for script in ("witness.py", "server.py"):
        shutil.copy(HERE / script, user.project)
    (user.home / "bin/python3").symlink_to(sys.executable)
    (user.home / "bin/hermes-mcp").symlink_to(user.binary)
    clone = user.home / "clone"
    user.configure(client.trust(user.project))
    user.configure(client.trust(clone))
    command = ["python3", "witness.py", "notes", "python3", "server.py", "notes"]
    user.add_allowed("notes", command, file=f"project/{client.project_file}")
    user.adopt("--project")

    user.project = user.project.rename(clone)
    if user.way == Way.WRAP:
        shutil.rmtree(user.home / ".hermes", ignore_errors=True)
    text = (clone / str(client.project_file)).read_text()
    assert str(user.home) not in text and str(user.binary) not in text, text
    expect_one_read(user)
    expect(user.latest_start("notes").cwd, str(clone), "directory")


def status(user: User) -> None:
    def look() -> None:
        rows = json.loads(user.hermes_mcp("status", "--json"))
        start = user.latest_start("notes")
        expect([(row["name"], row["pid"]) for row in rows], [("notes", start.pid)], "status")

    user.add_allowed("notes", note_server("notes"))
    user.adopt()
    user.job(READ, replace(READ, before=look))


def undo(user: User) -> None:
    user.add_allowed("notes", note_server("notes"))

    def files() -> dict[str, bytes]:
        return {name: (user.home / name).read_bytes() for name in user.files}

    original = files()
    user.adopt()
    assert files() != original
    user.undo()
    expect(files(), original, "the client's files")

    # Again, with a job in between, in which the client may write to its own file.
    user.adopt()
    expect_one_read(user)
    user.undo()
    user.way = Way.DIRECT
    expect_one_read(user)


SCENARIOS = [
    Scenario("plain", plain),
    Scenario("beside-broken", beside_broken),
    Scenario("beside-hung", beside_hung),
    Scenario("killed", killed),
    Scenario("crashing", crashing, ADOPTED),
    Scenario("cached-start", cached_start, ADOPTED),
    Scenario("surroundings", surroundings),
    Scenario("references", references, ADOPTED),
    Scenario("roots", roots, suits=lambda client: client.has_roots),
    Scenario("filesystem-server", filesystem_server, suits=lambda client: client.has_roots),
    Scenario("copied-project", copied_project, suits=lambda client: client.project_file is not None),
    Scenario("status", status, ADOPTED),
    Scenario("undo", undo, ADOPTED),
]
