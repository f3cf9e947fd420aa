"""Writes into `~/starts` how a server was started, and then becomes that server.

Usage: witness.py NAME COMMAND...
"""

import json
import os
import sys
from pathlib import Path


def ancestors() -> list[str]:
    """The executable of each process above this one, up to the checks' own."""
    found = []
    pid = os.getppid()
    try:
        while pid > 1:
            found.append(os.readlink(f"/proc/{pid}/exe"))
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    except OSError:
        pass
    return found


def main() -> None:
    name, *command = sys.argv[1:]
    start = {
        "name": name,
        "pid": os.getpid(),
        "command": command,
        "cwd": os.getcwd(),
        "env": dict(os.environ),
        "ancestors": ancestors(),
    }
    with (Path.home() / "starts").open("ab", buffering=0) as starts:
        starts.write(f"{json.dumps(start)}\n".encode())
    os.dup2(os.open(Path.home() / f"{name}.stderr", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
