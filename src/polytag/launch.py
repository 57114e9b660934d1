"""`torchrun` and `accelerate launch` run one command in several processes. Only the first speaks and writes."""

import os


def is_first_process() -> bool:
    return "LOCAL_RANK" not in os.environ or os.environ.get("RANK", "0") == "0"
