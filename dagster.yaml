# Dagster's instance settings. `memory-pipeline` copies this file into the state folder's Dagster home.
telemetry:
  enabled: false

# Runs take turns on the warehouse's own lock, so they need no queue and start without the daemon.
run_coordinator:
  module: dagster.core.run_coordinator
  class: DefaultRunCoordinator

# Capturing a step's output costs two extra processes for each step.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

nux:
  enabled: false
