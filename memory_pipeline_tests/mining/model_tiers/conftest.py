from memory_pipeline_tests.llm.conftest import new_run, server

__all__ = ["new_run", "server"]
