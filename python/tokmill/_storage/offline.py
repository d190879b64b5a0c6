"""TOKMILL_OFFLINE, which is read whenever the network would be used."""

import os

OFFLINE_REASON = "TOKMILL_OFFLINE is set"


def is_offline() -> bool:
    return os.environ.get("TOKMILL_OFFLINE", "").strip().lower() not in ("", "0", "false", "no", "off")


def check_online(task: str) -> None:
    if is_offline():
        raise ConnectionError(f"could not {task}: {OFFLINE_REASON}")
