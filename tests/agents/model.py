"""A scripted model: it makes the calls of a plan in turn, and then says that it is done."""

import json
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import wire
from waiting import PATIENCE
from wire import Call, Json, Tool


@dataclass(frozen=True)
class Step:
    """Calls every tool on offer whose name matches `pattern`, so that no second name for one goes unseen."""

    pattern: str
    arguments: Json = field(default_factory=dict)
    # Runs first, while the client waits for the model.
    before: Callable[[], None] | None = None
    # A harmless tool of the client's, to call until a match is on offer.
    meanwhile: str | None = None


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.follow([])
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def follow(self, plan: Sequence[Step]) -> None:
        """Begins a job."""
        self.offered: list[Tool] = []
        # What the model was shown for each call of the plan.
        self.results: list[str] = []
        self.failure: Exception | None = None
        self.steps_left = deque(plan)
        self._latest = ""
        self._calls = self._script()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def turn(self, tools: list[Tool], results: list[str]) -> Call | None:
        # A request without tools is for a title or the like, and no part of the job.
        if not tools:
            return None
        self.offered, self._latest = tools, results[-1] if results else ""
        try:
            return next(self._calls, None)
        except Exception as error:  # noqa: BLE001 (the job raises it again, in the main thread)
            self.failure = error
            return None

    def _script(self) -> Iterator[Call]:
        while self.steps_left:
            step = self.steps_left[0]
            if step.before:
                step.before()
            deadline = time.monotonic() + PATIENCE
            while step.meanwhile and not self.matching(step.pattern) and time.monotonic() < deadline:
                time.sleep(0.2)
                yield Call(Tool(step.meanwhile), {})
            tools = self.matching(step.pattern)
            self.steps_left.popleft()
            for tool in tools:
                yield Call(tool, step.arguments)
                self.results.append(self._latest)

    def matching(self, pattern: str) -> list[Tool]:
        return [tool for tool in self.offered if re.search(pattern, tool.full_name)]


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        dialect = wire.dialect_at(self.path)
        if not dialect:
            self.send_error(404)
            return
        call = self.server.turn(dialect.tools(request), dialect.results(request))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(wire.stream(dialect.reply(call)))

    def log_message(self, format: str, *args: object) -> None:
        pass
