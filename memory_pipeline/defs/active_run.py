"""What the assets of one run share: the locked warehouse, the settings, and the way a stage becomes a result."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import dagster as dg

from memory_pipeline.defs import tables
from memory_pipeline.errors import UserError
from memory_pipeline.models.backlog import close_stage
from memory_pipeline.models.call_log import discard_cut_answers
from memory_pipeline.operations.checks import run_checks
from memory_pipeline.stage import Outcome, StageContext
from memory_pipeline.store import warehouse

Results = Iterator[dg.MaterializeResult[None]]


@dataclass
class ActiveRun:
    context: StageContext
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)
    faults: dict[str, Mapping[str, str | None]] = field(default_factory=dict)
    """By stage, what each of its checks found in this run."""

    def materialise(self, stage: Callable[[StageContext], Outcome], link: Path | None = None) -> Results:
        """Runs the current asset's stage and its checks, and reports each of the tables that it fills."""
        step = dg.AssetExecutionContext.get()
        name, asset = step.op_def.name, step.assets_def
        context = replace(self.context, code_version=asset.code_versions_by_key[dg.AssetKey(name)] or "")
        self.unfinished.add(name)
        context.progress(name, 0, 0)
        try:
            outcome = self.outcomes[name] = stage(context)
        except UserError as error:
            raise dg.Failure(str(error)) from error
        close_stage(context, name, outcome)
        for note in outcome.notes:
            step.log.warning(note)
        # Here and not in the checks' own step, which a run may leave out: nothing is published or previewed unchecked.
        is_sound = not any(self.checked(asset).values())
        self.unfinished.remove(name)
        for spec in sorted(asset.specs, key=lambda spec: spec.key != dg.AssetKey(name)):
            metadata: dict[str, Any] = tables.contents(context.db, spec) if is_sound else {}
            if spec.key == dg.AssetKey(name):
                metadata |= {**outcome.counts, "waiting": outcome.waiting}
            if link:
                metadata |= {"link": dg.MetadataValue.url(link.absolute().as_uri()), "path": link}
            yield dg.MaterializeResult(
                asset_key=spec.key, metadata=metadata, data_version=tables.data_version(context.db, spec)
            )

    def checked(self, asset: dg.AssetsDefinition) -> Mapping[str, str | None]:
        name = asset.op.name
        if name not in self.faults:
            self.faults[name] = run_checks(self.context, name, tables.filled_by(*asset.specs))
        return self.faults[name]


Run = dg.ResourceParam[ActiveRun]
"""The type of an asset's `run` parameter."""


@contextmanager
def publishing(context: StageContext) -> Iterator[ActiveRun]:
    """Publishes at the end, unless a stage broke off: readers then keep the last complete results."""
    discard_cut_answers(context.db)
    yield (run := ActiveRun(context))
    if not run.unfinished:
        warehouse.publish(context.project, context.db)
