"""From a snapshot to findings. `pipeline.py` is the place to start."""
