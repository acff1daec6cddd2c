"""Puts an event to the guard and then to recall. A fault in one does not silence the other."""

from collections.abc import Callable

from memory_pipeline.agents.protocols import takes_context
from memory_pipeline.agents.wrapping import wrapped
from memory_pipeline.serving.hook_events import BEFORE_TOOL, SESSION_END, HookEvent, HookReply


def reply_to(event: HookEvent, log_fault: Callable[[BaseException], None]) -> HookReply:
    contexts = []
    for handle in (_guard, _recall):
        try:
            reply = handle(event)
        except Exception as error:
            log_fault(error)
            continue
        if reply.denial and event.kind == BEFORE_TOOL:
            return HookReply(denial=wrapped(reply.denial))
        contexts += [reply.denial, reply.context]
    return HookReply(context=wrapped("\n\n".join(filter(None, contexts))) if takes_context(event) else "")


def _guard(event: HookEvent) -> HookReply:
    from memory_pipeline.serving.guard.hooks import handle

    return handle(event) or HookReply()


def _recall(event: HookEvent) -> HookReply:
    if event.kind == SESSION_END:
        from memory_pipeline.agents.session_end import close_session

        close_session(event)
        return HookReply()
    if event.kind == BEFORE_TOOL and not event.paths:
        return HookReply()
    from memory_pipeline.serving.recall.hooks import context_for

    return HookReply(context=context_for(event, can_answer=takes_context(event)))
