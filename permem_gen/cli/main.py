"""The `permem-gen` command, and how it ends: a message and an exit status, never a traceback."""

import os
import signal
import threading
from pkgutil import resolve_name
from types import FrameType
from typing import Any, NoReturn

import click

from permem_gen.core.environment import environment
from permem_gen.core.errors import PermemError, Unfinished

# In the order of `--help`. Each is a module here.
_COMMANDS = """
demo generate status show stats validate audit quality gate evaluate compare report calibrate check train export publish
"""
_SECONDS_TO_EXIT = 5


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Python waits at exit for a plugin's own threads, which may be stuck. A failed process does not wait long."""
        try:
            return super().__call__(*arguments, **options)
        except SystemExit as end:
            is_the_process = not arguments and "args" not in options
            if isinstance(end.code, int) and end.code and is_the_process:
                timer = threading.Timer(_SECONDS_TO_EXIT, os._exit, [end.code])
                timer.daemon = True
                timer.start()
            raise

    def invoke(self, ctx: click.Context) -> Any:
        previous = signal.signal(signal.SIGTERM, _as_ctrl_c)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            _end(Unfinished("Interrupted. Every reply so far is kept: run the same command again to continue."))
        except PermemError as error:
            _end(error)
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes
        except OSError as error:
            _end(PermemError(f"{error}. Check the path, its permissions and the disk's free space."))
        finally:
            signal.signal(signal.SIGTERM, previous)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def _as_ctrl_c(number: int, frame: FrameType | None) -> None:
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def _end(error: PermemError) -> NoReturn:
    click.echo(f"{'Unfinished' if isinstance(error, Unfinished) else 'Error'}: {error}", err=True)
    raise SystemExit(error.exit_status)


@click.group(
    cls=_Commands,
    commands=[resolve_name(f"permem_gen.cli.{name}:{name}") for name in _COMMANDS.split()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="permem-gen")
def main() -> None:
    """Generate benchmarks for personalised assistant memory.

    Exit status: 0 done, 1 failed, 2 bad usage or input, 3 partial (run it again to finish).
    """


def _set_encoding(context: click.Context, _: click.Parameter, name: str | None) -> None:
    if name:
        context.with_resource(environment(PERMEM_GEN_ENCODING=name))


for _command in main.commands.values():
    _help = "That of your files which are not UTF-8. [default: detected]"
    click.option("--encoding", metavar="NAME", expose_value=False, callback=_set_encoding, help=_help)(_command)
