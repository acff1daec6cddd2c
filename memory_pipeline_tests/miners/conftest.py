from memory_pipeline_tests.models.conftest import new_run, server

__all__ = ["new_run", "server"]
