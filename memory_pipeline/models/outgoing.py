"""What a model may be shown of the repository."""

from memory_pipeline.project import Project
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.names import holds_secrets
from memory_pipeline.transcripts.forgotten import load_forgotten
from memory_pipeline.transcripts.redaction import redact


class Outgoing:
    def __init__(self, project: Project, checkout: Checkout) -> None:
        self._forgotten, self._checkout = load_forgotten(project), checkout

    def clean(self, text: str) -> str:
        return self._forgotten.scrub(redact(text))

    def file(self, path: str) -> str:
        """Cleaned while whole, since a key's later lines are not recognised without its first."""
        return "(withheld)" if holds_secrets(path) else self.clean(self._checkout.text(path))
