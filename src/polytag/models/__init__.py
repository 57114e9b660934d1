"""`base.py` is what a model offers, `job.py` what its trainer is given, and `presets.py` names them."""
