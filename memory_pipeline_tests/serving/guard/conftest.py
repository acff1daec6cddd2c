import pytest

from memory_pipeline_tests.serving.guard.agents import BUGGY, FILE, LONG_AGO, Agent
from memory_pipeline_tests.support import commit


@pytest.fixture
def shop(project):
    """A project whose one source file has a bug, committed long ago."""
    commit(project.root, {FILE: BUGGY}, "Add the cart", date=LONG_AGO)
    return project


@pytest.fixture
def fixer(shop):
    """A live session that has fixed the bug and not committed."""
    agent = Agent(shop, "fixer", "The total skips the first item, please fix it")
    agent.fix()
    return agent


@pytest.fixture
def other(shop):
    """A second session, which read the file before any fix."""
    agent = Agent(shop, "other", "Add a function that counts the items")
    agent.read()
    return agent
