"""Someone with a new home, one client and some servers, who may adopt hermes-mcp."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import formats
from clients import INSTALLED, Client, Files, HermesAgent
from model import Model, Step
from waiting import PATIENCE
from wire import Json

HERE = Path(__file__).resolve().parent
NO_TOOL = "^$"


class Way(StrEnum):
    DIRECT = "direct"
    WRAP = "wrap"
    CONNECT = "connect"


@dataclass(frozen=True)
class Start:
    """One start of a server, as `witness.py` saw it."""

    name: str
    pid: int
    command: list[str]
    cwd: str
    env: dict[str, str]
    ancestors: list[str]


@dataclass(frozen=True)
class Job:
    # What the servers ran, such as `notes.read`.
    calls: list[str]
    # What the model was shown for each of its calls.
    results: list[str]


def witnessed(name: str, *command: str) -> list[str]:
    return [sys.executable, str(HERE / "witness.py"), name, *command]


def note_server(name: str, *words: str) -> list[str]:
    return witnessed(name, sys.executable, str(HERE / "server.py"), name, *words)


class User:
    def __init__(self, home: Path, client: Client, way: Way, binary: Path) -> None:
        self.home, self.client, self.way, self.binary = home, client, way, binary
        self.project = home / "project"
        self.log = home / "log"
        self.files: Files = {}
        self.final_starts = ""
        self.model = Model()
        for folder in ("project", "bin", "tmp"):
            (home / folder).mkdir(exist_ok=True)
        path = [home / "bin", *(INSTALLED / pin / "node_modules/.bin" for pin in ("node", *client.pins))]
        path += [INSTALLED / client.id / "bin", Path("/usr/bin"), Path("/bin")]
        self.env = {
            "HOME": str(home),
            "PATH": ":".join(str(folder) for folder in path if folder.exists()),
            "LANG": "C.UTF-8",
            # Codex treats a home in the temporary folder unlike a real one.
            "TMPDIR": str(home / "tmp"),
            **client.environment(self.model.url),
        }
        self.configure(client.settings(self.model.url))

    def write(self, name: str, text: str) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def configure(self, files: Files) -> None:
        """Adds to config files. It would undo what another program has written to them."""
        for name, more in files.items():
            self.files[name] = formats.merged(self.files.get(name, {}), more)
            self.write(name, formats.render(self.files[name], Path(name).suffix))

    def add(self, name: str, command: list[str], keys: Json | None = None, file: str | None = None) -> None:
        self.configure(self.client.servers(name, self.client.entry(command) | (keys or {}), file))

    def add_allowed(
        self, name: str, command: list[str], keys: Json | None = None, file: str | None = None
    ) -> None:
        self.add(name, command, keys, file)
        self.configure(self.client.allow(name, file))

    def adopt(self, *flags: str) -> None:
        if self.way == Way.WRAP:
            self.hermes_mcp("wrap", self.client.id, "--yes", *flags)
        elif self.way == Way.CONNECT:
            # Hermes Agent's file is hermes-mcp's own, so there is nothing to import.
            if not isinstance(self.client, HermesAgent):
                self.hermes_mcp("import", self.client.id, "--yes", *(it for it in flags if it == "--project"))
            self.hermes_mcp("connect", self.client.id, "--yes", *flags)

    def undo(self) -> None:
        self.hermes_mcp(self.way, self.client.id, "--undo", "--yes")

    def hermes_mcp(self, *words: str) -> str:
        return self.run(str(self.binary), *words)

    def job(self, *plan: Step) -> Job:
        for record in ("calls", "starts"):
            self.write(record, "")
        self.final_starts = ""
        self.model.follow([*plan, Step(NO_TOOL, before=self.close_record)])
        self.run(*self.client.command)
        with self.log.open("a") as log:
            print("Offered:", *(tool.full_name for tool in self.model.offered), file=log)
            print("Results:", self.model.results, file=log)
        if self.model.failure:
            raise self.model.failure
        assert not self.model.steps_left, "the client ended the job early"
        return Job((self.home / "calls").read_text().split(), self.model.results)

    def close_record(self) -> None:
        # As it quits, opencode kills the servers before the gateway, which may start one again.
        self.final_starts = (self.home / "starts").read_text()

    def starts(self, name: str) -> list[Start]:
        """Those of the latest job."""
        record = self.final_starts or (self.home / "starts").read_text()
        # What follows the last line break is still being written.
        lines = record.split("\n")[:-1]
        return [start for line in lines if (start := Start(**json.loads(line))).name == name]

    def latest_start(self, name: str) -> Start:
        return self.starts(name)[-1]

    def supervised(self, name: str) -> bool:
        starts = self.starts(name)
        assert starts, f"`{name}` was not started"
        return all(str(self.binary) in start.ancestors for start in starts)

    def run(self, *command: str) -> str:
        """Returns its output, which goes through a file, since a stray child would hold a pipe open."""
        output = self.home / f"{Path(command[0]).name}.{threading.get_ident()}.stdout"
        with self.log.open("a") as log, output.open("w") as stdout:
            print(f"\n$ {shlex.join(command)}", file=log, flush=True)
            process = subprocess.Popen(
                command,
                env=self.env | {"PWD": str(self.project)},
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=log,
                start_new_session=True,
            )
            try:
                code = process.wait(2 * PATIENCE)
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise
            finally:
                log.write(output.read_text())
        assert code == 0, f"`{shlex.join(command)}` exited with {code}:\n{self.log.read_text()[-1500:]}"
        return output.read_text()
