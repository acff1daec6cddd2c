"""Runs the work for each transcript: in this process, or on all cores when there is enough to pay for starting them."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

from memory_pipeline.errors import UserError
from memory_pipeline.repo.blobs import stop_kept_gits
from memory_pipeline.transcripts.finding.remote import fetched_ahead
from memory_pipeline.transcripts.limits import MIB
from memory_pipeline.transcripts.reading.transcript import Reading, Rules, read_source
from memory_pipeline.transcripts.source import Source

BYTES_PER_WORKER = 256 * MIB
"""Starting a worker costs about as much as reading a quarter of this."""
_MOST_WORKERS = 8
_rules_of_worker: list[Rules] = []


def read_all(sources: Sequence[Source], rules: Rules, scheduler: str | None = None) -> Iterator[Reading]:
    """Readings in the order of `sources`."""
    try:
        yield from _readings(sources, rules, scheduler)
    finally:
        stop_kept_gits()


def _readings(sources: Sequence[Source], rules: Rules, scheduler: str | None) -> Iterator[Reading]:
    if scheduler:
        from memory_pipeline.transcripts.reading.cluster import read_on_cluster

        return read_on_cluster(sources, rules, scheduler)
    worth = sum(source.size for source in sources) // BYTES_PER_WORKER
    workers = min(worth, len(sources), os.cpu_count() or 1, _MOST_WORKERS)
    if workers < 2 or multiprocessing.current_process().daemon:
        return (read_source(source, rules) for source in fetched_ahead(sources))
    return _on_cores(sources, rules, workers)


def _on_cores(sources: Sequence[Source], rules: Rules, workers: int) -> Iterator[Reading]:
    # Spawned, since a forked worker would hold on to the warehouse and its lock.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (rules,))
    running: deque[Future[Reading]] = deque()
    try:
        for source in sources:
            running.append(pool.submit(_read, source))
            if len(running) > 16 * workers:  # Bounded, so that results cannot pile up in memory.
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenExecutor as error:
        raise UserError(
            "A process that was reading transcripts died, perhaps for lack of memory. "
            "What was read is kept: run again to go on."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(rules: Rules) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.
    _rules_of_worker.append(rules)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _read(source: Source) -> Reading:
    return read_source(source, _rules_of_worker[0])
