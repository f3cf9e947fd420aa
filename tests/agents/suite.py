"""Runs each scenario with each client in each way, and reports. `run` starts it without a network."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import guards
import jobs
import rules
from clients import CLIENTS, Client
from scenario import Scenario
from user import User, Way

SCENARIOS = [*jobs.SCENARIOS, *guards.SCENARIOS, *rules.SCENARIOS]
# Checks share nothing, and a client spends about half of its time waiting.
AT_ONCE = 2


@dataclass(frozen=True)
class Check:
    client: Client
    way: Way
    scenario: Scenario

    @property
    def name(self) -> str:
        return f"{self.client.id}/{self.way}/{self.scenario.name}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/agents/run", add_help=False)
    parser.add_argument("-k", default="", metavar="NAME")
    default = Path(__file__).resolve().parents[2] / "target/debug/hermes-mcp"
    parser.add_argument("--binary", type=Path, default=default, metavar="PATH")
    parser.add_argument("--print-pins", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("clients", nargs="+", choices=CLIENTS)
    return parser.parse_args()


def raise_loopback() -> None:
    if subprocess.check_output(["ip", "link", "show", "up"]):
        sys.exit("This is no new network namespace. Start the checks with tests/agents/run.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def report(text: str) -> None:
    # In one piece, so that two threads' lines do not mix.
    print(f"{text}\n", end="", flush=True)


def passes(check: Check, binary: Path) -> bool:
    # A short path, since sockets are made below it.
    home = Path(tempfile.mkdtemp(prefix="agent-", dir="/tmp")).resolve()
    user = User(home, check.client, check.way, binary)
    began = time.monotonic()
    try:
        check.scenario.play(user)
    except Exception:  # noqa: BLE001 (the other checks are still to run)
        report(f"FAILED  {check.name}\n{traceback.format_exc()}Its files are kept: see {user.log}\n")
        return False
    finally:
        user.model.stop()
    report(f"ok      {check.name} ({time.monotonic() - began:.1f} s)")
    shutil.rmtree(home, ignore_errors=True)
    return True


def main() -> None:
    options = parse_options()
    clients = [CLIENTS[name] for name in options.clients]
    if options.print_pins:
        # A scenario of rules has both of these, whichever of them it is run for.
        pair = {"claude-code", "codex"}
        needed = clients + [CLIENTS[name] for name in pair if pair & set(options.clients)]
        print(*sorted({pin for client in needed for pin in client.pins}))
        return

    raise_loopback()
    binary = options.binary.resolve(strict=True)
    checks = [Check(client, way, it) for client in clients for it in SCENARIOS for way in it.ways]
    checks = [it for it in checks if it.scenario.suits(it.client) and re.search(options.k, it.name)]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        verdicts = list(pool.map(lambda check: passes(check, binary), checks))

    failed = [check.name for check, passed in zip(checks, verdicts, strict=True) if not passed]
    print(f"{len(verdicts) - len(failed)} of {len(verdicts)} checks passed", *failed, sep="\n  failed: ")
    sys.exit(1 if failed or not verdicts else 0)


if __name__ == "__main__":
    main()
