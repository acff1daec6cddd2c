import pytest

from memory_pipeline.models import calling
from memory_pipeline.settings import load_settings
from memory_pipeline.stage import StageContext
from memory_pipeline.store import warehouse
from memory_pipeline_tests.scripted_model import MODEL, PRICES, Server


@pytest.fixture
def server(monkeypatch):
    with Server() as running:
        running.point_at(monkeypatch)
        monkeypatch.setattr(calling, "FIRST_PAUSE", 0.0)
        yield running


@pytest.fixture
def new_run(project):
    """Makes the context of a new run on one warehouse."""
    with warehouse.writing(project) as db:
        defaults = {"model": MODEL, "prices": PRICES}
        yield lambda **settings: StageContext(project, load_settings(project, defaults | settings), db)
