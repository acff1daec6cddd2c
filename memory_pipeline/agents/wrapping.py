"""Marks what this program tells an agent, so that it is never mined as evidence when it comes back in a transcript."""

_TAG = "memory-pipeline"


def wrapped(text: str) -> str:
    """`text` between the tags. Nothing in it can close them, or hide behind control characters."""
    if not text:
        return ""
    if not text.replace("\n", "").isprintable():
        text = "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
    first, *rest = text.split("<")
    escaped = (("&lt;" if part.lstrip("/ \n").lower().startswith(_TAG) else "<") + part for part in rest)
    return f"<{_TAG}>\n{first}{''.join(escaped)}\n</{_TAG}>"
