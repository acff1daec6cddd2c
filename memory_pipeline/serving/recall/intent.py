"""Tells a request for work from a plain question. Memories say how to act, so a question needs a closer match."""

_OPENINGS = """what whats which how who when where is are was does did explain describe tell list summarise summarize
    suggest give difference compare define"""
_WORK = """should must could let need want safe allowed okay fail fails failing failed failure error errors bug broke
    broken wrong fix add implement"""
_WORK_PHRASES = ("can you", "can i ", "can we ", "how do i ", "how do we ", "how to ", "where do ", "we use")
_PUNCTUATION = str.maketrans(dict.fromkeys(".,;:?!'’\"`()", " "))


def sentences_of(text: str) -> list[str]:
    for mark in ".?!":
        text = text.replace(f"{mark} ", f"{mark}\n")
    return [sentence for line in text.splitlines() if (sentence := line.strip())]


def only_asks(text: str) -> bool:
    """Whether every sentence asks for information, and none speaks of trouble or of something to do."""
    lower = text.lower()
    return not any(phrase in lower for phrase in _WORK_PHRASES) and all(map(_asks, sentences_of(lower)))


def _asks(sentence: str) -> bool:
    words = sentence.translate(_PUNCTUATION).split() or [""]
    # "Why does it...?" and "..., why?" are how people report trouble.
    if "why" in (words[0], words[-1]) or not set(words).isdisjoint(_WORK.split()):
        return False
    return sentence.endswith("?") or words[0] in _OPENINGS.split()
