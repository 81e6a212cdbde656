"""The causal-ppl command. Its modules import the library only once they run, so that --help is instant."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from causal_ppl import __version__
from causal_ppl.cli import compare, demo, fit, reproduce
from causal_ppl.errors import InputError
from causal_ppl.jit import jax_cache

BAD_INPUT, INTERRUPTED = 2, 130
_COMMANDS = {"demo": demo, "fit": fit, "reproduce": reproduce, "compare": compare}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="causal-ppl", description="Learn a causal theory from a relation or a table.")
    parser.add_argument("--version", action="version", version=f"causal-ppl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        purpose = (module.__doc__ or "").partition(": ")[2]
        module.add_arguments(commands.add_parser(name, help=purpose, description=module.__doc__, allow_abbrev=False))
    return parser


def _collect_less() -> None:
    """Imports and compiling make millions of lasting objects, and scanning them takes a second."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = _parser().parse_args(arguments)
    jax_cache.keep_compiled_code()
    _collect_less()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a letter of a node's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        jax_cache.delete_damaged_entries()
        return _COMMANDS[args.command].run(args) or 0
    except (InputError, OSError, MemoryError) as error:
        print(f"causal-ppl: {str(error) or 'There is not enough memory.'}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        sys.stdout.flush()
        print("\ncausal-ppl: Interrupted.", file=sys.stderr, flush=True)
        os._exit(INTERRUPTED)  # An ordinary exit would wait for any thread that is still compiling.
