"""The ``fastmlp`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from fastmlp import __version__
from fastmlp._util.display import printable
from fastmlp._util.signals import exiting_on_signals
from fastmlp.cli import (
    _convert,
    _demo,
    _embed,
    _encode,
    _evaluate,
    _info,
    _predict,
    _similar,
    _train,
)
from fastmlp.cli._flags import Numbers

__all__: list[str] = []

_COMMANDS = {
    "embed": _embed,
    "similar": _similar,
    "train": _train,
    "predict": _predict,
    "evaluate": _evaluate,
    "encode": _encode,
    "convert": _convert,
    "info": _info,
    "demo": _demo,
}


class _OneLineParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


class _Command(_OneLineParser):
    """Takes flags anywhere, even between the files."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed, rest = super().parse_known_args(self._with_numbers_joined(args), namespace)
        # argparse gives the last positional argument only the words before the next flag.
        last = [action for action in self._actions if not action.option_strings][-1:]
        if not last or not rest or any(word.startswith("-") and word != "-" for word in rest):
            return parsed, rest
        name, nargs = last[0].dest, last[0].nargs
        is_unset = getattr(parsed, name) is last[0].default
        if nargs in ("*", "+"):
            setattr(parsed, name, rest if is_unset else getattr(parsed, name) + rest)
            rest = []
        elif nargs == "?" and is_unset:
            setattr(parsed, name, rest.pop(0))
        return parsed, rest

    def _with_numbers_joined(self, args: Sequence[str]) -> list[str]:
        """Return the words with each list of `Numbers` joined to its flag, as "--hidden=64 32"."""
        types = {flag: action.type for action in self._actions for flag in action.option_strings}
        words, joined = list(args), []
        while words and words[0] != "--":
            word, numbers = words.pop(0), list[str]()
            if isinstance(kind := types.get(word), Numbers):
                while words and kind.belongs(words[0], not numbers):
                    numbers.append(words.pop(0))
                word += "=" + " ".join(numbers)
            joined.append(word)
        return joined + words


def _parser() -> argparse.ArgumentParser:
    # No abbreviations: a flag added later would make someone's script ambiguous.
    parser = _OneLineParser(
        prog="fastmlp", description="Fast word vectors and text models on CPUs.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"fastmlp {__version__}")
    commands = parser.add_subparsers(
        dest="command", metavar="COMMAND", required=True, parser_class=_Command
    )
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def _report(message: str, error: BaseException | None = None) -> None:
    line = " ".join([message, *getattr(error, "__notes__", ())])
    print(f"fastmlp: {printable(line)}", file=sys.stderr)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if type(error) is KeyError:
        return str(error.args[0])
    if isinstance(error, MemoryError):
        return str(error) or "out of memory"
    return str(error) or type(error).__name__


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return an exit status that docs/reference/command-line.md lists."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal knows its encoding. For a file or a pipe, Python guesses the locale's.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    args = (parser := _parser()).parse_args(argv)
    with exiting_on_signals():
        return _run(parser, args)


def _run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report(f"warning: {message}")
            _COMMANDS[args.command].run(args)
            sys.stdout.flush()
    except (KeyboardInterrupt, SystemExit) as stop:
        with suppress(OSError):  # After SIGHUP there may be no terminal to write to.
            _report("interrupted", stop)
        return int(getattr(stop, "code", 130))
    except argparse.ArgumentError as error:
        parser.error(str(error))
    except BrokenPipeError:
        # The reader, such as head, has had enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("FASTMLP_TRACEBACK"):
            raise
        _report(_describe(error), error)
        return 1
    return 0
