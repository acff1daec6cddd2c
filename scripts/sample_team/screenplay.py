"""Reads screenplay.txt, whose head describes its form."""

import re
import textwrap
import uuid
from dataclasses import dataclass, field
from datetime import datetime, timedelta

CHECKOUTS = {"maya": "/Users/maya/code/spoke", "tomas": "/home/tomas/src/spoke", "lin": "/home/lin/work/spoke"}
_STEP = re.compile(r"^(\w+)(?:\[(.*?)\])? ?(.*)\n((?:    .*\n)*)", re.MULTILINE)


@dataclass
class Step:
    verb: str
    labels: list[str]
    text: str
    output: str


@dataclass
class Scene:
    """A session, and the clock and ids of its records."""

    person: str
    format: str
    now: datetime
    branch: str
    steps: list[Step]
    cited: list[tuple[Step, dict]] = field(default_factory=list)
    """Each step with the place of the record that a label would cite."""

    @property
    def id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"spoke/{self.branch}"))

    @property
    def cwd(self) -> str:
        return CHECKOUTS[self.person]

    def tick(self) -> tuple[str, str]:
        """The next record's id and time."""
        self.now += timedelta(seconds=17)
        return str(uuid.uuid5(uuid.UUID(self.id), str(self.now))), f"{self.now:%Y-%m-%dT%H:%M:%S}.000Z"

    def cite(self, step: Step, record: dict) -> None:
        place = {"session_id": self.id, "message_id": record.get("uuid"), "timestamp": record["timestamp"]}
        self.cited.append((step, place))


def read_steps(text: str) -> list[Step]:
    return [
        Step(verb, labels.split(), argument, textwrap.dedent(output).strip())
        for verb, labels, argument, output in _STEP.findall(text + "\n")
    ]


def read_scenes(text: str) -> list[Scene]:
    scenes = []
    for section in text.split("\n== ")[1:]:
        heading, _, body = section.partition("\n")
        person, transcript_format, start, branch = heading.split()
        scenes.append(Scene(person, transcript_format, datetime.fromisoformat(start), branch, read_steps(body)))
    return scenes
