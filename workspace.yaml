load_from:
  - python_module:
      module_name: memory_pipeline.definitions
      location_name: memory-pipeline
