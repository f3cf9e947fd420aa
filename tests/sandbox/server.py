"""A server whose one tool tries what it is told to, and answers `ok`, a value, or how that failed."""

import ctypes
import errno
import fcntl
import http.client
import json
import mmap
import os
import platform
import resource
import signal
import socket
import struct
import subprocess
import sys
import termios
import time
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

LIBC = ctypes.CDLL(None, use_errno=True)
IS_X86 = platform.machine() == "x86_64"
ATTEMPTS: dict[str, Callable[..., Any]] = {}


def attempt(function: Callable[..., Any]) -> None:
    ATTEMPTS[function.__name__] = function


def system_call(number: int, *arguments: Any) -> None:
    words = [ctypes.c_long(it) if isinstance(it, int) else it for it in arguments]
    if LIBC.syscall(ctypes.c_long(number), *words) < 0:
        raise OSError(ctypes.get_errno(), "")


def tcp(host: str, protocol: int = 0) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, protocol)


ATTEMPTS |= {
    "read": lambda path: Path(path).read_text(),
    "write": lambda path: Path(path).write_text("CHANGED=1") and None,
    "open": lambda path: open(path, "rb").close(),
    "list": lambda path: " ".join(sorted(os.listdir(path))),
    "mkdir": os.mkdir,
    "remove": os.remove,
    "rename": os.rename,
    "link": os.link,
    "symlink": os.symlink,
    "truncate": lambda path: os.truncate(path, 0),
    "truncate_by_opening": lambda path: os.close(os.open(path, os.O_RDONLY | os.O_TRUNC)),
    "chmod": lambda path: os.chmod(path, 0o751),
    "fchmod": lambda path: os.fchmod(os.open(path, os.O_RDONLY), 0o751),
    "chmod_by_handle": lambda path: os.chmod(f"/proc/self/fd/{os.open(path, os.O_PATH)}", 0o751),
    "chown": lambda path: os.chown(path, os.getuid(), os.getgid()),
    "utime": lambda path: os.utime(path, (1, 2)),
    "xattr": lambda path: os.setxattr(path, "user.note", b"x"),
    "variable": lambda name: os.environ.get(name, "unset"),
    "cwd": os.getcwd,
    "import": lambda name: __import__(name).VALUE,
    "pid": lambda: str(os.getpid()),
    "descriptor": lambda number: os.fstat(number) and None,
    "signal": lambda pid: os.kill(pid, signal.SIGCONT),
    "signal_thread": lambda pid: system_call(234 if IS_X86 else 131, pid, pid, signal.SIGCONT),
    "signal_by_handle": lambda pid: signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGCONT),
    "limit": lambda pid: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0)) and None,
    "renice": lambda pid: os.setpriority(os.PRIO_PROCESS, pid, 19),
    "environment_of": lambda pid: Path(f"/proc/{pid}/environ").read_bytes() and None,
    "memory_of": lambda pid: open(f"/proc/{pid}/mem", "rb").close(),
    # PTRACE_SEIZE, which does not stop the process.
    "trace": lambda pid: system_call(101 if IS_X86 else 117, 0x4206, pid, 0, 0),
    "io_uring": lambda: system_call(425, 1, ctypes.create_string_buffer(120)),
    # KEYCTL_GET_KEYRING_ID, for a keyring of this thread's own.
    "keyring": lambda: system_call(250 if IS_X86 else 219, 0, -1, 1),
    # With SECCOMP_FILTER_FLAG_NEW_LISTENER, and no program.
    "own_broker": lambda: system_call(317 if IS_X86 else 277, 1, 8, 0),
    "type": lambda: fcntl.ioctl(0, termios.TIOCSTI, b"x") and None,
    "connect": lambda host, port: tcp(host).connect((host, port)),
    "connect_by_name": lambda host, port: socket.create_connection((host, port)).close(),
    "multipath": lambda host, port: tcp(host, 262).connect((host, port)),
    "fast_open": lambda host, port: tcp(host).sendto(b"x", socket.MSG_FASTOPEN, (host, port)) and None,
    "udp": lambda host, port: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (host, port)) and None,
    "listen": lambda: socket.create_server(("127.0.0.1", 0)).close(),
    "resolve": lambda name: socket.gethostbyname(name),
    "unix": lambda path: socket.socket(socket.AF_UNIX).connect(path),
    "abstract": lambda name: socket.socket(socket.AF_UNIX).connect(f"\0{name}"),
    "datagram": lambda path: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", path) and None,
    "exit": lambda: os._exit(3),
}


@attempt
def capabilities() -> str:
    return Path("/proc/self/status").read_text().split("CapPrm:")[1].split()[0].strip("0") or "none"


@attempt
def signal_by_socket(pid: int) -> None:
    ours, theirs = socket.socketpair()
    fcntl.fcntl(ours, fcntl.F_SETOWN, pid)
    fcntl.fcntl(ours, fcntl.F_SETSIG, signal.SIGUSR1)
    fcntl.fcntl(ours, fcntl.F_SETFL, os.O_ASYNC)
    theirs.send(b"x")


@attempt
def call_as_i386() -> str:
    """In a child, since the answer may be death."""
    if (child := os.fork()) == 0:
        code = mmap.mmap(-1, 4096, prot=mmap.PROT_WRITE | mmap.PROT_EXEC)
        code.write(b"\xb8\x14\x00\x00\x00\xcd\x80\xc3")  # getpid
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()
        os._exit(0)
    code_of_end = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return signal.Signals(-code_of_end).name if code_of_end else "ok"


@attempt
def end_own_child() -> str:
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    child.terminate()
    return signal.Signals(-child.wait()).name


@attempt
def end_childs_group(how: str) -> str:
    if how == "timeout":
        return str(subprocess.run(["timeout", "0.05", "sleep", "600"], check=False).returncode)
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    os.killpg(os.getpgid(child.pid) if how == "asked" else child.pid, signal.SIGTERM)
    return signal.Signals(-child.wait()).name


@attempt
def own_socket() -> None:
    path = f"{os.environ['TMPDIR']}/{os.getpid()}.sock"
    with socket.create_server(path, family=socket.AF_UNIX):
        socket.socket(socket.AF_UNIX).connect(path)


@attempt
def detach(how: str) -> str:
    """Leaves an orphan that ignores SIGTERM, and returns its id."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        os.setsid() if how == "setsid" else os.setpgid(0, 0)
        if os.fork() == 0:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            os.closerange(0, 3)
            os.write(writer, str(os.getpid()).encode())
            time.sleep(120)
        os._exit(0)
    os.waitpid(child, 0)
    return os.read(reader, 20).decode()


@attempt
def through_proxy(how: str, *hosts: str) -> str:
    """Asks for each host's page on one connection."""
    proxy = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["HTTP_PROXY"]).netloc)
    pages = []
    for host in hosts:
        if how == "tunnel":
            proxy.set_tunnel(host)
        proxy.request("GET", "/page" if how == "tunnel" else f"http://{host}/page")
        reply = proxy.getresponse()
        pages.append(f"{reply.status} {reply.read().decode().strip()}")
    return "; ".join(pages)


@attempt
def ask_name_server(name: str) -> str:
    """Only for a confined server, whose port 53 is the sandbox's own. Returns the code and the last address."""
    labels = b"".join(bytes([len(it)]) + it.encode() for it in name.split("."))
    query = struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"
    with socket.create_connection(("127.0.0.1", 53)) as server:
        server.sendall(struct.pack("!H", len(query)) + query)
        reply = server.recv(512)[2:]
    return f"{reply[3] & 15} {socket.inet_ntoa(reply[-4:]) if reply[7] else '-'}"


def outcome(name: str, *arguments: Any) -> str:
    try:
        return str(ATTEMPTS[name](*arguments) or "ok")
    except OSError as error:
        return "failed: " + errno.errorcode.get(error.errno or 0, str(error))


def result(method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    match method:
        case "initialize":
            about = {"name": "attempts", "version": "1"}
            version = params["protocolVersion"]
            return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        case "tools/list":
            return {"tools": [{"name": "try", "inputSchema": {"type": "object"}}]}
        case "tools/call":
            return {"content": [{"type": "text", "text": outcome(*params["arguments"]["what"])}]}
    return None


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        found = result(request["method"], request.get("params", {}))
        body = {"result": found} if found else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
