"""Checks of the stack that `dashboards/run.py` starts. Only `run` collects them."""
