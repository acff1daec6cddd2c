"""Makes a larger team out of a folder of JSON Lines transcripts, for benchmarks/scale.py.

python benchmarks/multiply_corpus.py SESSIONS OUT [--times N]

The first copy is the original. Each further one has its own ids, days and people, and its own vocabulary: half of the
less common words in its prose trade places. What repeats within a copy still repeats, while between copies few
sentences are the same, so neither deduplication nor the embedding cache can swallow them. Commands and paths stay,
as they would in one repository.
"""

import argparse
import random
import re
import shutil
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import msgspec

UUID_START = re.compile(rb'"([0-9a-f]{8})(?=-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}")')
CALL_ID = re.compile(rb'"(toolu_|msg_|req_|call_)')
DAY = re.compile(rb'"timestamp": ?"(\d{4}-\d\d-\d\d)')
HOME = re.compile(rb"/(Users|home)/([\w.-]+)")
WORD = re.compile(r"(?<= )[a-z]{4,}(?=[ ,]|\.(?!\w)|$)")
PROSE_KEYS = frozenset({"text", "content", "prompt", "description", "message"})
MAY_HOLD_PROSE = re.compile(rb'"(?:text|prompt)":|"role": ?"user", ?"content": ?"')
COMMON_WORDS = 100
NEIGHBOURS = 40


def with_prose(value, change):
    """`value` with `change` applied to what people and agents wrote. Tool output is left alone."""
    if isinstance(value, list):
        return [with_prose(item, change) for item in value]
    if not isinstance(value, dict) or value.get("type") == "tool_result":
        return value
    return {
        key: change(item) if key in PROSE_KEYS and isinstance(item, str) else with_prose(item, change)
        for key, item in value.items()
    }


def reworded(line, change):
    if not MAY_HOLD_PROSE.search(line):
        return line
    try:
        return msgspec.json.encode(with_prose(msgspec.json.decode(line), change))
    except msgspec.DecodeError:
        return line


def words_by_frequency(files):
    counts = Counter()
    for path in files[::4]:
        for line in path.read_bytes().split(b"\n"):
            reworded(line, lambda text: counts.update(WORD.findall(text)))
    return [word for word, _ in counts.most_common()][COMMON_WORDS:]


def vocabulary(words, number):
    """Half of the words, each replaced by another about as frequent."""
    chance, swaps = random.Random(number), {}
    for start in range(0, len(words), NEIGHBOURS):
        band = words[start : start + NEIGHBOURS]
        chosen = chance.sample(band, len(band) // 2)
        swaps.update(zip(chosen, chosen[1:] + chosen[:1], strict=True))
    return swaps


def varied(content, number, swaps):
    def later(match):
        return f'"timestamp":"{date.fromisoformat(match[1].decode()) + timedelta(days=number)}'.encode()

    def change(text):
        return WORD.sub(lambda match: swaps.get(match[0], match[0]), text)

    content = UUID_START.sub(lambda match: b'"%08x' % (int(match[1], 16) ^ number), content)
    content = CALL_ID.sub(rb'"\g<1>%d' % number, content)
    content = HOME.sub(rb"/\1/\2-%d" % number, DAY.sub(later, content))
    return b"\n".join(reworded(line, change) for line in content.split(b"\n"))


def multiply(sessions, out, times):
    files = sorted(sessions.rglob("*.jsonl"))
    words = words_by_frequency(files)
    shutil.copytree(sessions, out / "0")
    for number in range(1, times):
        swaps = vocabulary(words, number)
        for index, path in enumerate(files):
            target = out / str(number) / path.parent.relative_to(sessions) / f"{number}-{index}.jsonl"
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(varied(path.read_bytes(), number, swaps))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--times", type=int, default=10)
    arguments = parser.parse_args()
    multiply(arguments.sessions, arguments.out, arguments.times)
