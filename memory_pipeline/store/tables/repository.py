from typing import Annotated

from memory_pipeline.store.schema import Row, table


@table("repository", "path", public=True)
class RepositoryFile(Row, kw_only=True):
    """A file that git tracks in the checkout."""

    path: Annotated[str, "Repository-relative"]
    blob: Annotated[str, "Its git object id in the index"]
