"""Keeps an AI agent's MCP servers working.

A `Hub` starts the servers of a config, gathers their tools into one list, and deals with crashes, hangs and
leaked processes. `BlockingHub` is the same for code without asyncio.
"""

from ._async_hub import Hub
from ._blocking_hub import BlockingHub
from ._hooks import Field, LoginPrompt, Prompt, Sample, SampledCall, SampleRequest
from ._native import Tool, ToolOutput
from ._types import Changes, Event, HubOptions, ProbeReport, Provider, ServerStatus
from .errors import (
    BadReplyError,
    CallCancelledError,
    CallTimeoutError,
    CircuitOpenError,
    ConfigError,
    FileError,
    InvalidRequestError,
    LoginNeededError,
    McpError,
    NotApprovedError,
    OutcomeUnknownError,
    OverloadedError,
    RefusedError,
    ServerError,
    TooLargeError,
    UnansweredError,
    UnavailableError,
    UnknownServerError,
    UnknownToolError,
)

__all__ = [
    "BadReplyError",
    "BlockingHub",
    "CallCancelledError",
    "CallTimeoutError",
    "Changes",
    "CircuitOpenError",
    "ConfigError",
    "Event",
    "Field",
    "FileError",
    "Hub",
    "HubOptions",
    "InvalidRequestError",
    "LoginNeededError",
    "LoginPrompt",
    "McpError",
    "NotApprovedError",
    "OutcomeUnknownError",
    "OverloadedError",
    "ProbeReport",
    "Prompt",
    "Provider",
    "RefusedError",
    "Sample",
    "SampleRequest",
    "SampledCall",
    "ServerError",
    "ServerStatus",
    "TooLargeError",
    "Tool",
    "ToolOutput",
    "UnansweredError",
    "UnavailableError",
    "UnknownServerError",
    "UnknownToolError",
]
