"""The environment variables that steer dependencies, above all away from hosts that the user did not ask for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# Libraries read these when they are imported, so the package sets them first.
_SWITCHES = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "MEM0_TELEMETRY": "False",
    "GRAPHITI_TELEMETRY_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}


def switch_off_telemetry() -> None:
    """Set every switch that the user has not set themselves."""
    for name, value in _SWITCHES.items():
        os.environ.setdefault(name, value)


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set the variables for a while."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
