"""The assets, one module for each group.

An asset names all that it reads in `deps`, and hands its stage function to the run. It imports that function within
its body, so that loading the graph loads no stage. `defs/graph.py` adds the rest: the columns of the table that has the
asset's name, its checks, and a code version that covers whatever the body imports.

`config_schema={}` makes Dagster refuse config for the asset, which it would otherwise take and ignore.
"""
