"""From each package, in an empty home with no Rust on PATH: install, wrap, call a tool, upgrade, call again."""

import hashlib
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[2]
WINDOWS = os.name == "nt"
BINARY = "hermes-mcp.exe" if WINDOWS else "hermes-mcp"


def program(name: str, path: str | None = None) -> str:
    found = shutil.which(name, path=path)
    assert found, f"{name} is not on PATH"
    return found


def files(folder: Path, *patterns: str) -> list[str]:
    found = sorted(str(file) for pattern in patterns for file in folder.glob(pattern))
    assert found, f"{folder} has no {patterns}"
    return found


class User:
    """Has an empty home, and Node and Python but no compiler."""

    def __init__(self, scratch: Path) -> None:
        self.home = scratch / "a home"
        self.prefix = self.home / ".local"
        self.home.mkdir()
        folders = [self.prefix / "bin", self.home / "hermes-mcp"]
        if WINDOWS:
            folders += [self.prefix, Path(program("node")).parent, Path(os.environ["SYSTEMROOT"], "System32")]
        else:
            folders.append(scratch)
            for name in ("node", "npm", "npx", "sh", "tar", "gzip"):
                (scratch / name).symlink_to(program(name))
        self.env = {
            name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT") if name in os.environ
        }
        self.env |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.home))
        self.env |= dict.fromkeys(("TEMP", "TMP"), str(scratch))
        self.env |= {
            "PATH": os.pathsep.join(map(str, folders)),
            "APPDATA": str(self.home / "AppData/Roaming"),
            "LOCALAPPDATA": str(self.home / "AppData/Local"),
            "PIPX_HOME": str(self.prefix / "pipx"),
            "PIPX_DEFAULT_BACKEND": "pip",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": Path(sys.prefix, "wheels").as_uri(),
            "UV_PYTHON": sys.executable,
            "npm_config_offline": "true",
            "npm_config_prefix": str(self.prefix),
        }
        assert not any(shutil.which(name, path=self.env["PATH"]) for name in ("cargo", "rustc", "cc"))

    def find(self, name: str) -> str:
        return program(name, self.env["PATH"] + os.pathsep + str(Path(sys.executable).parent))

    def run(self, name: str, *arguments: str, code: int = 0) -> None:
        words = [self.find(name), *arguments]
        done = subprocess.run(
            words, env=self.env, cwd=self.home, input=b"", capture_output=True, timeout=300, check=False
        )
        assert done.returncode == code, f"{words} gave {done.returncode}:\n{done.stdout!r}\n{done.stderr!r}"

    def wrap(self, server: Path, *launcher: str) -> list[str]:
        """Gives Cursor the sample server, and returns how it is started once wrapped."""
        config = self.home / ".cursor/mcp.json"
        config.parent.mkdir(exist_ok=True)
        config.write_text(json.dumps({"mcpServers": {"demo": {"command": str(server), "args": ["sample"]}}}))
        self.run(*launcher, "wrap", "cursor", "--yes")
        entry = json.loads(config.read_text("utf-8"))["mcpServers"]["demo"]
        assert "--wrapped" in entry["args"], entry
        return [entry["command"], *entry["args"]]

    @contextmanager
    def agent(self, words: list[str]) -> Iterator[subprocess.Popen[bytes]]:
        """Starts a gateway and calls a tool through it."""
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
        messages: list[dict[str, object]] = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": "add", "arguments": {"a": 40, "b": 2}}},
        ]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            words, env=self.env, cwd=self.home, stdin=pipe, stdout=pipe, bufsize=0
        ) as gateway:
            assert gateway.stdin and gateway.stdout
            watchdog = threading.Timer(120, gateway.kill)
            watchdog.start()
            try:
                for message in messages:
                    gateway.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
                reply = next(reply for reply in map(json.loads, gateway.stdout) if reply.get("id") == 2)
                assert reply["result"]["content"][0]["text"] == "42", reply
                yield gateway
            finally:
                watchdog.cancel()

    def call_directly(self, words: list[str], binary: Path) -> None:
        """Checks also that what the agent started is the binary, with no interpreter beneath it."""
        with self.agent(words) as gateway:
            process = psutil.Process(gateway.pid)
            assert Path(process.exe()).read_bytes() == binary.read_bytes(), f"it started {process.exe()}"
            names = [child.name().lower() for child in process.children(recursive=True)]
            assert not any(name.startswith(("node", "python")) for name in names), names
        assert gateway.returncode == 0


def with_uv(user: User, folder: Path) -> None:
    user.run("uv", "tool", "install", "--offline", *files(folder, "*_cli-*.whl"))


def with_pipx(user: User, folder: Path) -> None:
    user.run("pipx", "install", "--force", *files(folder, "*_cli-*.whl"))


def with_npm(user: User, folder: Path) -> None:
    user.run("npm", "install", "-g", "--ignore-scripts", *files(folder, "*.tgz"))


def with_archive(user: User, folder: Path) -> None:
    user.run("tar", "-xf", *files(folder, "*.tar.gz", "*.zip"))


INSTALLERS: dict[str, Callable[[User, Path], None]] = {
    "uv": with_uv,
    "pipx": with_pipx,
    "npm": with_npm,
    "archive": with_archive,
}


def check_sums(folder: Path) -> None:
    listed = {line[66:]: line[:64] for line in (folder / "SHA256SUMS").read_text().splitlines()}
    packages = map(Path, files(folder, "*.whl", "*.tgz", "*.tar.gz", "*.zip"))
    assert listed == {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in packages}


def check_static(binary: Path) -> None:
    """It may need only what is part of the system, which on Linux is nothing."""
    content = binary.read_bytes()
    if content.startswith(b"\x7fELF"):
        start, size, count = struct.unpack_from("<Q14xHH", content, 32)
        segments = [struct.unpack_from("<I", content, start + index * size)[0] for index in range(count)]
        load, interpreter = 1, 3
        assert load in segments and interpreter not in segments, "it needs a dynamic loader"
    elif content.startswith(b"MZ"):
        assert b"vcruntime140.dll" not in content.lower(), "it needs Visual C++'s runtime"
    else:
        libraries = subprocess.check_output(["otool", "-L", binary], text=True).splitlines()[1:]
        assert all(line.strip().startswith(("/usr/lib/", "/System/")) for line in libraries), libraries


def check_installer(name: str, user: User, folder: Path, newer: Path, binary: Path) -> None:
    began = time.monotonic()
    INSTALLERS[name](user, folder)
    words = user.wrap(binary, "hermes-mcp")
    user.call_directly(words, binary)
    print(f"{name}: {time.monotonic() - began:.1f} s to install, wrap and call; agents start {words[0]}")

    INSTALLERS[name](user, newer)
    user.call_directly(words, newer / BINARY)


def check_launcher(user: User, binary: Path) -> None:
    user.run("hermes-mcp", "--no-such-flag", code=2)
    if WINDOWS:
        return
    words = user.wrap(binary, "hermes-mcp")
    # A script's background job ignores it, and the binary would inherit that.
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        endings = []
        for start in (words, [user.find("hermes-mcp"), *words[1:]]):
            with user.agent(start) as gateway:
                gateway.send_signal(number)
                endings.append(gateway.wait(60))
        assert endings[0] == endings[1], f"{number.name} ends the binary and the launcher with {endings}"


def check_cache(name: str, user: User, folder: Path, binary: Path) -> None:
    """What is wrapped without installing must outlast the cache."""
    cache = user.home / "swept"
    user.env |= dict.fromkeys(("UV_CACHE_DIR", "npm_config_cache"), str(cache))
    user.env["PIPX_HOME"] = str(cache / "pipx")
    [wheel] = files(folder, "*_cli-*.whl")
    launcher = {
        "uv": ["uvx", "--offline", "--from", wheel],
        "pipx": ["pipx", "run", "--spec", wheel],
        "npm": ["npx", "--yes", *(f"--package={file}" for file in files(folder, "*.tgz"))],
    }[name]
    words = user.wrap(binary, *launcher, "hermes-mcp")
    shutil.rmtree(cache)
    user.call_directly(words, binary)
    print(f"{name}, without installing: agents start {words[0]}")


def check_library(user: User, folder: Path, binary: Path, scratch: Path) -> None:
    user.run(
        "uv",
        "pip",
        "install",
        "--offline",
        "--python",
        sys.executable,
        "--target",
        str(scratch / "site"),
        *files(folder, "*_python-*.whl"),
    )
    servers = {"demo": {"command": str(binary), "args": ["sample"]}}
    call = f"print(BlockingHub.from_text(home=False, servers={servers}).call('mcp__demo__add', dict(a=40, b=2)).text)"
    script = [sys.executable, "-c", f"from hermes_mcp import BlockingHub; {call}"]
    assert subprocess.check_output(script, cwd=scratch / "site", text=True) == "42\n"
    print("the library's wheel calls a tool")


def main(folder: Path, names: list[str], scratch: Path) -> None:
    def new_user() -> User:
        return User(Path(tempfile.mkdtemp(dir=scratch)))

    check_sums(folder)
    [archive] = files(folder, "*.tar.gz", "*.zip")
    shutil.unpack_archive(archive, scratch)
    binary, newer = scratch / "hermes-mcp" / BINARY, scratch / "newer"
    check_static(binary)
    check_library(new_user(), folder, binary, scratch)
    # A further byte tells the next version from this one.
    newer.mkdir()
    (newer / BINARY).write_bytes(binary.read_bytes() + b"\0")
    target = "-".join(Path(archive).name.removesuffix(".tar.gz").removesuffix(".zip").split("-")[3:])
    pack = [sys.executable, ROOT / "packaging/pack.py", target, newer / BINARY, newer, "--version=999.0.0"]
    subprocess.run(list(map(str, pack)), check=True, stdout=subprocess.DEVNULL)

    for name in names:
        user = new_user()
        check_installer(name, user, folder, newer, binary)
        if name == "npm":
            check_launcher(user, binary)
        if name != "archive":
            check_cache(name, new_user(), folder, binary)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(INSTALLERS):
        sys.exit("Usage: tests/package/install FOLDER [uv|pipx|npm|archive]...")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), sys.argv[2:] or list(INSTALLERS), Path(temporary).resolve())
