"""Runs each scenario with each client in each way, and reports. `run` starts it without a network."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import guards
import jobs
from clients import CLIENTS, Client
from scenario import Scenario
from user import User, Way

SCENARIOS = [*jobs.SCENARIOS, *guards.SCENARIOS]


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


def passes(name: str, scenario: Scenario, client: Client, way: Way, binary: Path) -> bool:
    # A short path, since sockets are made below it.
    home = Path(tempfile.mkdtemp(prefix="agent-", dir="/tmp")).resolve()
    user = User(home, client, way, binary)
    began = time.monotonic()
    try:
        scenario.play(user)
    except Exception:  # noqa: BLE001 (the other checks are still to run)
        print(f"FAILED  {name}\n{traceback.format_exc()}Its files are kept: see {user.log}\n", flush=True)
        return False
    finally:
        user.model.stop()
    print(f"ok      {name} ({time.monotonic() - began:.1f} s)", flush=True)
    shutil.rmtree(home, ignore_errors=True)
    return True


def main() -> None:
    options = parse_options()
    clients = [CLIENTS[name] for name in options.clients]
    if options.print_pins:
        print(*(pin for client in clients for pin in client.pins))
        return

    raise_loopback()
    binary = options.binary.resolve(strict=True)
    verdicts = {}
    for client in clients:
        for scenario in SCENARIOS:
            for way in scenario.ways:
                name = f"{client.id}/{way}/{scenario.name}"
                if scenario.suits(client) and re.search(options.k, name):
                    verdicts[name] = passes(name, scenario, client, way, binary)

    failed = [name for name, passed in verdicts.items() if not passed]
    print(f"{len(verdicts) - len(failed)} of {len(verdicts)} checks passed", *failed, sep="\n  failed: ")
    sys.exit(1 if failed or not verdicts else 0)


if __name__ == "__main__":
    main()
