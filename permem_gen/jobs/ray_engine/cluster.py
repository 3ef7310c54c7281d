"""Joins the user's Ray cluster, or starts a private one that talks to nothing outside this machine."""

import importlib.util
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from permem_gen.core.environment import environment
from permem_gen.core.errors import PermemError, missing_extra


@contextmanager
def private_environment() -> Iterator[None]:
    """Switching usage statistics off is not enough: Ray would still report that, probe the cloud it may be in, and
    look up its own address through a public one. Enter this before Ray is imported."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        switches = {
            "HOME": home,
            "XDG_CACHE_HOME": str(cache),
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        }
        with environment(**switches):
            yield


@contextmanager
def connected() -> Iterator[None]:
    if not importlib.util.find_spec("ray"):
        raise missing_extra("ray", "--engine ray")
    address = os.environ.get("RAY_ADDRESS")
    with ExitStack() as stack:
        if not address:
            stack.enter_context(private_environment())
        import ray

        if not ray.is_initialized():
            own = {} if address else {"include_dashboard": False, "object_store_memory": 200_000_000}
            try:
                ray.init(address or "local", log_to_driver=False, logging_level="ERROR", **own)  # type: ignore[arg-type]
            except (ConnectionError, ValueError, RuntimeError) as error:
                cause = str(error).strip().partition("\n")[0]
                raise PermemError(f"Cannot reach Ray: {cause} Check RAY_ADDRESS, or unset it.") from None
            stack.callback(ray.shutdown)
        yield
