"""Tells a person's own words from what coding clients wrap around them, and their side requests from turns."""

import re
from collections.abc import Iterator

import msgspec

from loregate.gateway.exchange import Request
from loregate.protocols.neutral import Message, Part, Text, ToolResult
from loregate.protocols.responses.items import FROM_AN_AGENT

BLOCK_TAG = "loregate-memory"

_SESSION_HEADERS = ("x-claude-code-session-id", "thread-id", "session-id", "x-session-id")
# These clients offer tools in every real turn.
_TOOL_USING_CLIENT_HEADERS = ("x-claude-code-session-id", "x-opencode-session-id")

_WRAPPER = re.compile(
    rf"""<({BLOCK_TAG}|system-reminder|local-command-[a-z]+|command-(?:name|message|args)|bash-(?:input|stdout|stderr)
    |ide_[a-z_]+|task-notification|user-prompt-submit-hook|environment_context|environment_details|user_instructions
    |user_shell_command|turn_aborted|subagent_notification|skill|user_action|codex_internal_context|hook_prompt
    |recommended_plugins|image_resize_notice)(?:\ [^<>\n]{{0,200}})?>""",
    re.VERBOSE,
)
_SUMMARY = re.compile(
    r"""This\ session\ is\ being\ continued\ from\ a\ previous\ conversation
    |Another\ language\ model\ started\ to\ solve\ this\ problem""",
    re.VERBOSE,
)
_CLIENT_TEXT = re.compile(
    _SUMMARY.pattern
    + r"""|\#\ AGENTS\.md\ instructions
    |\[Request\ interrupted\ by\ user
    |Base\ directory\ for\ this\ skill:
    |Called\ the\ \w+\ tool\ with\ the\ following\ input
    |Continue\ if\ you\ have\ next\ steps
    |What\ did\ we\ do\ so\ far\?$
    |Tool\ loaded\.$
    |\[Image(?::\ (?:original|source)|\ source:)[^\n]*\]$
    |(?:<image(?:\ name=[^<>\n]*)?>|</image>)$
    |Attached\ media\ from\ tool\ result:$
    |The\ following\ tool\ was\ executed\ by\ the\ user$
    |Summarize\ the\ task\ tool\ output\ above
    |Use\ the\ above\ message\ and\ context\ to\ generate\ a\ prompt
    |The\ previous\ request\ exceeded\ the\ provider's\ size\ limit
    |Create\ or\ update\ `AGENTS\.md`\ for\ this\ repository\.\n\nThe\ goal
    |<(?:path|file)>""",
    re.VERBOSE,
)
# Claude Code sends the template of a command or a skill as a bare text, after one of these.
_COMMAND, _SKILL = "<command-message>", "Launching skill: "
_SIDE_TASK = re.compile(
    r"""Generate\ a\ title\ for\ this\ conversation
    |\#\#\#\ Task:\n  # Open WebUI's titles, tags and follow-ups
    |\[SUGGESTION\ MODE
    |Perform\ a\ web\ search\ for\ the\ query:
    |.{0,800}(?:create\ a\ detailed\ summary\ of\ the\ conversation|CONTEXT\ CHECKPOINT\ COMPACTION)""",
    re.VERBOSE | re.DOTALL,
)


class _CodexTurn(msgspec.Struct):
    request_kind: str = "turn"
    thread_source: str = "user"


def session_id(request: Request) -> str:
    return next((request.headers[name] for name in _SESSION_HEADERS if name in request.headers), "")


def human_words(message: Message) -> str:
    return "\n".join(_own_texts(message))


def holds_summary(message: Message) -> bool:
    """Whether a compaction has left its summary here."""
    return any(isinstance(part, Text) and _SUMMARY.match(part.text) for part in message.parts)


def _own_texts(message: Message) -> Iterator[str]:
    if message.role != "user":
        return
    templates = 0
    for part in message.parts:
        if isinstance(part, ToolResult):
            templates += bool(part.parts) and _opens_with(part.parts[0], _SKILL)
        elif isinstance(part, Text):
            text = unwrapped(part.text)
            if _opens_with(part, _COMMAND):
                templates += not text  # else the template is in this very text
                text = part.text.partition("<command-args>")[2].partition("</command-args>")[0].strip()
            elif text and templates:
                templates -= 1
                continue
            if text and not (_CLIENT_TEXT.match(text) or text.startswith(FROM_AN_AGENT)):
                yield text


def _opens_with(part: Part, opening: str) -> bool:
    return isinstance(part, Text) and part.text.startswith(opening)


def unwrapped(text: str) -> str:
    """The text less the blocks that a client or the gateway put in it."""
    kept, position = [], 0
    while opening := _WRAPPER.search(text, position):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            # With no end, it is a wrapper only where it opens the text; elsewhere someone is writing about the tag.
            if not text[position : opening.start()].strip():
                position = len(text)
            break
        kept.append(text[position : opening.start()])
        position = end + len(closing)
    return "".join([*kept, text[position:]]).strip()


def is_side_request(request: Request, turn: list[Message]) -> bool:
    """A title, a compaction, a sub-agent's task: a call that the client makes for itself. `turn` is the newest."""
    headers = request.headers
    if headers.get("x-claude-code-request-class", "main") != "main" or "x-claude-code-agent-id" in headers:
        return True
    if metadata := headers.get("x-codex-turn-metadata"):
        try:
            codex = msgspec.json.decode(metadata, type=_CodexTurn)
        except ValueError, RecursionError:
            return True
        if codex.request_kind != "turn" or codex.thread_source != "user":
            return True
    unmarked = "x-claude-code-request-class" not in headers and not headers.keys().isdisjoint(
        _TOOL_USING_CLIENT_HEADERS
    )
    if unmarked and ("x-parent-session-id" in headers or not request.body.has_items("tools")):
        return True
    return any(_SIDE_TASK.match(text) for message in turn for text in _own_texts(message))
