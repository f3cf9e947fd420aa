"""One exception for each error code."""

import json
from typing import Any


class McpError(Exception):
    """A call or a request that failed. A tool's own failure is no exception: see `ToolOutput.is_error`."""

    code: str = "unknown"
    """Never changes, and is the same in the gateway and the Rust library."""
    server: str | None = None
    hint: str | None = None
    """What to try next."""
    may_have_run: bool = False
    """If not, it is safe to try again."""
    rpc: dict[str, Any] | None = None
    _for_model: str | None = None

    def for_model(self) -> str:
        """The failure as one JSON object, to hand to a model in place of a result."""
        return self._for_model or json.dumps({"error": str(self), "code": self.code})


class UnknownToolError(McpError):
    """No tool has that name."""

    code = "unknown_tool"


class UnknownServerError(McpError):
    """No server has that name."""

    code = "unknown_server"


class InvalidRequestError(McpError):
    """The request could not be made as given."""

    code = "invalid_request"


class UnavailableError(McpError):
    """The server is down, or the hub has shut down."""

    code = "unavailable"


class CircuitOpenError(McpError):
    """The server's breaker is open. Nothing was sent."""

    code = "circuit_open"


class OverloadedError(McpError):
    """The queue or the memory budget is full. Nothing was sent."""

    code = "overloaded"


class LoginNeededError(McpError):
    """The server wants a login."""

    code = "login_needed"


class CallTimeoutError(McpError):
    """The deadline passed. A call that was sent may still take effect."""

    code = "timeout"


class OutcomeUnknownError(McpError):
    """The server was lost, and the call may have run."""

    code = "outcome_unknown"


class BadReplyError(McpError):
    """The reply could not be read."""

    code = "bad_reply"


class TooLargeError(McpError):
    """A message is over `max_message_size`."""

    code = "too_large"


class NotApprovedError(McpError):
    """The call or its tool needed approval, and did not get it."""

    code = "not_approved"


class RefusedError(McpError):
    """A rule of the config denies the call, which was not sent."""

    code = "refused"


class UnansweredError(McpError):
    """The server asked a question that nobody answered."""

    code = "unanswered"


class ServerError(McpError):
    """The server answered with a JSON-RPC error, which is in `rpc`."""

    code = "server_error"


class FileError(McpError):
    """A file or a thread of our own could not be used."""

    code = "io"


class CallCancelledError(McpError):
    """The caller gave up on a blocking call."""

    code = "cancelled"


class ConfigError(McpError):
    """The config as a whole could not be loaded."""

    code = "config"


BY_CODE = {kind.code: kind for kind in McpError.__subclasses__()}
