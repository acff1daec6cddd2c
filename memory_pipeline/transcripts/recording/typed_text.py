"""Tells what a person typed from what a harness put in the same record. One list serves every agent."""

import re
from typing import NamedTuple

from memory_pipeline.store.tables.sessions import Via

OWN_REQUEST = "[memory-pipeline request]"
OWN_TAG = "memory-pipeline"
OWN_ELEMENT = re.compile(f"<({OWN_TAG})>")
_ESCAPED_OWN_TAG = re.compile(rf"(?:&lt;|\\u003c)(/?{OWN_TAG})(?:>|&gt;|\\u003e)")
REFUSALS = ("The user doesn't want to proceed with this tool use", "The user doesn't want to take this action")

# Elements that are taken out; what is typed beside them stays.
_ELEMENTS = (
    f"{OWN_TAG} system-reminder system_reminder system_instruction system-instruction ide_opened_file ide_selection "
    "ide_diagnostics local-command-stdout local-command-stderr local-command-caveat bash-input bash-stdout bash-stderr "
    "user-prompt-submit-hook session-start-hook pasted_content environment_context user_instructions INSTRUCTIONS "
    "turn_aborted skill skill-context user_shell_command user_action recommended_plugins codex_internal_context "
    "goal_context hook_prompt hook_context session_context state_snapshot user_info attached_files image "
    "current_datetime reminder task-notification agent-notification bash-notification subagent_notification "
    "system_notification teammate-message agent-message cross-session-message scheduled-task"
).split()
_OPENING_TAG = re.compile(rf"(?<!`)<({'|'.join(_ELEMENTS)})(?:\s[^<>]{{0,500}})?>")
_NOTIFICATION = re.compile(r"<((?:task|agent|bash|subagent|system)[-_]notification)")
# The harness's own lines after a notification.
_TRAILER = re.compile(r"^(?:Full transcript available|Read the output file).*", re.M)
# After these, the rest of the record is the harness's too.
_WHOLLY_INJECTED = re.compile(
    r"<(?:(?:teammate|agent|cross-session)-message|scheduled-task)"
    r"|\{\"task_id\":|Caveat: The messages below|Base directory for this skill:|This session is being continued"
    r"|Continue from where you left off\.$|\[Image: (?:source|original)|\w+ hook feedback:|Operation stopped by hook"
    r"|Tool loaded\.$|Unknown (?:skill|slash command):|# AGENTS\.md instructions|Another language model started to"
    r"|Implement the plan\.$|Implement the plan as specified|Please continue\.$|System: Please continue"
    r"|I ran the following shell command:|Continue if you have next steps|Briefly inform the user about the task"
    r"|Perform any necessary follow-up actions|The user wants to clarify these questions"
    r"|This is the Gemini CLI\. We are setting up|Your task is to create a detailed summary of the conversation"
    r"|The following tool was executed by the user|Another \w+ session sent a message|# Autonomous loop (?:check|tick)"
    r"|The beginning of the above subagent result|If the available MCP tools do not fully support"
)
_TAG = re.compile(r"<([A-Za-z][\w:.-]*)(\s[^<>]{0,500})?>")
_LAST_TAG = re.compile(r"</([A-Za-z][\w:.-]*)>\Z")
_PERSONS_ELEMENT = re.compile(r"user[-_](?:query|request|input|message|prompt)|command-\w+", re.I)
_PASTED_MARKUP = re.compile(r"<(?:(?:html|div|span|p|a|ul|table|form|button|svg|script)[\s>]|[^>]*\sclass(?:Name)?=)")
_MOST_ENVELOPES = 20
# Built-in commands whose argument is a value, a name or a path. It is said to the client and not to the agent.
_SETTING = re.compile(
    r"/(?:add-dir|advisor|agents|approvals|auth|cd|chat|chat-mode|color|config|context|copy|cost|directory|editor"
    r"|editor-model|effort|export|extensions|fast|hooks|ide|language|login|logout|mcp|models?|output-style|permissions"
    r"|personality|plugins?|reasoning-effort|remote-control|rename|restore|resume|rewind|sandbox|settings|stats|status"
    r"|terminal-setup|theme|think-tokens|tui|usage|vim|voice|weak-model)(?:\s+|$)"
)
_INTERRUPT = re.compile(r"\[Request interrupted by user[^\]\n]*\]")
_PLAN = re.compile(r"(?:Implement the following plan|PLEASE IMPLEMENT THIS PLAN):")
_PLAN_FEEDBACK = "\nUser feedback on this plan:"
_COMMAND = re.compile(r"/[A-Za-z][\w:-]*(?:\s+|$)")
_REQUEST_HEADING = re.compile(r"^## My request(?: for \w+)?:", re.M)
_APPENDED_FILES = "--- Content from referenced files ---"


class Piece(NamedTuple):
    via: Via
    text: str


def split_prompt(text: str, via: Via = "typed") -> list[Piece]:
    """The pieces of a user record's text. What a person wrote comes first, marked `via`."""
    text = unescape_own_tags(text.strip())
    if OWN_REQUEST in text:
        return [Piece("injected", OWN_REQUEST)]
    if is_injected(text):
        return [Piece("injected", without_elements(text, only=OWN_ELEMENT))]
    typed = _beside_elements(text)
    if interrupt := _INTERRUPT.match(typed):
        return [Piece(via, _INTERRUPT.sub("", typed).strip()), Piece("interrupt", interrupt[0])]
    if opening := _PLAN.match(typed):
        plan, _, feedback = typed[opening.end() :].partition(_PLAN_FEEDBACK)
        return [Piece(via, feedback.strip()), Piece("plan", plan.strip())]
    if typed.startswith(("<command-name>", "<command-message>")):
        name = between(typed, "<command-name>", "</command-name>")
        is_setting = _SETTING.match("/" + name.removeprefix("/"))
        arguments = "" if is_setting else between(typed, "<command-args>", "</command-args>")
        return [Piece("command", arguments), Piece("injected", name)]
    if (setting := _SETTING.match(typed)) and " " not in typed[setting.end() :]:
        return [Piece("injected", typed)]
    return [Piece(via, typed.partition(_APPENDED_FILES)[0].strip())]


def is_injected(text: str) -> bool:
    """Whether all of `text` is the harness's."""
    if _WHOLLY_INJECTED.match(text.strip()):
        return True
    typed = _beside_elements(text.strip())
    return not typed or bool(_WHOLLY_INJECTED.match(typed))


def unescape_own_tags(text: str) -> str:
    """Some agents escape what a hook adds. Beside a plain tag, an escaped one is a quotation that we escaped."""
    return text if OWN_TAG not in text or OWN_ELEMENT.search(text) else _ESCAPED_OWN_TAG.sub(r"<\1>", text)


def _beside_elements(text: str) -> str:
    if notified := _NOTIFICATION.match(text):
        # A report may quote its own closing tag, so all up to the last one is the harness's.
        _, closed, text = text.rpartition(f"</{notified[1]}>")
        return without_elements(_TRAILER.sub("", text).strip()) if closed else ""
    typed = _without_envelopes(without_elements(text))
    # What stands above the heading may be any file's text, so the last heading is the app's.
    return _REQUEST_HEADING.split(typed)[-1].strip() if text.startswith(("#", "<")) else typed


def _without_envelopes(text: str) -> str:
    """Takes off elements that no list names: one that is the whole prompt, and a harness's at either end."""
    for _ in range(_MOST_ENVELOPES):
        first, last = _TAG.match(text), _LAST_TAG.search(text[-100:])
        if first and not _PASTED_MARKUP.match(first[0]) and not first[1].startswith("command-"):
            inside, closed, rest = text[first.end() :].partition(f"</{first[1]}>")
            if closed and _PERSONS_ELEMENT.fullmatch(first[1]):
                return inside.strip()
            if closed and (not rest or (_is_harness_name(first[1]) and rest[0] in "\r\n<")):
                text = rest.strip()
                continue
        if not (last and _is_harness_name(last[1])):
            break
        before, opened, _element = text.rpartition(f"\n<{last[1]}")
        if not opened:
            break
        text = before.strip()
    return text


def _is_harness_name(name: str) -> bool:
    """People who mark up their own prompts use plain words, such as `task` and `rules`."""
    return ("-" in name or "_" in name) and not _PERSONS_ELEMENT.fullmatch(name)


def command_arguments(text: str) -> str | None:
    """What follows a slash command's name, or None when `text` is not one. A setting's value is left out."""
    if _SETTING.match(text):
        return ""
    command = _COMMAND.match(text)
    return text[command.end() :].strip() if command else None


def refusal_feedback(output: str) -> str:
    """What the person typed, out of a result that opens with one of `REFUSALS`."""
    feedback = re.split(r"(?:the user said|reason for the rejection):\s", output, maxsplit=1)[1:] or [""]
    return feedback[0].partition("\n\nNote: The user's next message")[0]


def between(text: str, opening: str, closing: str) -> str:
    return text.partition(opening)[2].partition(closing)[0].strip()


def without_elements(text: str, only: re.Pattern[str] = _OPENING_TAG) -> str:
    """`text` without the harness's elements. One that never closes counts only at the start: else it is a mention."""
    kept, end = [], 0
    unclosed: set[str] = set()
    for tag in only.finditer(text):
        name = tag[1]
        if tag.start() < end or name in unclosed:
            continue
        closing = text.find(f"</{name}", tag.end())
        if closing < 0 and tag.start() > 0:
            unclosed.add(name)
            continue
        kept.append(text[end : tag.start()])
        end = len(text) if closing < 0 else text.find(">", closing) + 1 or len(text)
    return "".join([*kept, text[end:]]).strip()
