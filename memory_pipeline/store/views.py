"""The usual joins, as views. A column keeps the description that it has in its table."""

from dataclasses import dataclass, replace

from memory_pipeline.store.schema import Column
from memory_pipeline.store.tables import all_tables


@dataclass(frozen=True)
class View:
    name: str
    comment: str
    joins: str
    selected: dict[str, str]
    """By table, its columns with spaces between them. `name=column` renames one."""

    @property
    def columns(self) -> tuple[Column, ...]:
        described = {(table.name, column.name): column for table in all_tables().values() for column in table.columns}
        return tuple(
            replace(described[table, source], name=name, description=f"{table}: {described[table, source].description}")
            for name, table, source in self._sources()
        )

    @property
    def create_statement(self) -> str:
        selected = ", ".join(f'{table}."{source}" AS "{name}"' for name, table, source in self._sources())
        return f"CREATE OR REPLACE VIEW {self.name} AS SELECT {selected} FROM {self.joins}"

    def _sources(self) -> list[tuple[str, str, str]]:
        return [
            (word.partition("=")[0], table, word.rpartition("=")[2])
            for table, words in self.selected.items()
            for word in words.split()
        ]


VIEWS = (
    View(
        "shard_details",
        "A shard with its message, its session and its memory.",
        """shards LEFT JOIN messages USING (session_id, message_id) LEFT JOIN sessions USING (session_id)
           LEFT JOIN grouped_memories USING (shard_id) LEFT JOIN memories USING (memory_id)""",
        {
            "shards": "shard_id kind text reasoning quote paths strength tier timestamp session_id message_id",
            "messages": "author via message_text=text",
            "sessions": "agent model person branch witness_id",
            "grouped_memories": "memory_id",
            "memories": "memory_text=text status rank region",
        },
    ),
    View(
        "citation_details",
        "A piece of a memory's evidence, with the memory, the message and the session.",
        """citations JOIN memories USING (memory_id)
           LEFT JOIN messages USING (session_id, message_id) LEFT JOIN sessions USING (session_id)""",
        {
            "citations": "memory_id shard_id position quote session_id message_id",
            "memories": "kind memory_text=text status rank region",
            "messages": "timestamp author via message_text=text",
            "sessions": "agent model person branch witness_id",
        },
    ),
    View(
        "message_details",
        "A message with its session.",
        "messages JOIN sessions USING (session_id)",
        {
            "messages": "session_id message_id position timestamp author via text",
            "sessions": "agent model person branch is_subagent witness_id",
        },
    ),
    View(
        "tool_call_details",
        "A tool call with its session, and its error output or its subagent's report.",
        """tool_calls JOIN sessions USING (session_id)
           LEFT JOIN messages
             ON messages.session_id = sessions.session_id AND messages.message_id = result_message_id""",
        {
            "tool_calls": "session_id position timestamp tool action argument paths failed rejected",
            "messages": "result_text=text",
            "sessions": "agent model person branch is_subagent witness_id",
        },
    ),
)
