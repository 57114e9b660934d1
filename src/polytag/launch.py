"""`torchrun` and `accelerate launch` run one command in several processes. Only the first speaks and writes."""

import os


def is_launched() -> bool:
    return "LOCAL_RANK" in os.environ


def is_first_process() -> bool:
    return not is_launched() or os.environ.get("RANK", "0") == "0"
