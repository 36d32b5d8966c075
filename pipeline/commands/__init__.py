"""The `tal` command line. Each module adds a command: its arguments, its call, what it prints."""

import io
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from pipeline.commands import (
    check,
    clean,
    compare,
    cut,
    demo,
    ensemble,
    evaluate,
    extract,
    predict,
    report,
    review,
    stages,
    two_stream,
    weak,
)
from pipeline.core.errors import UserError

COMMANDS = (
    stages,
    demo,
    predict,
    review,
    cut,
    evaluate,
    check,
    compare,
    ensemble,
    extract,
    report,
    clean,
    weak,
    two_stream,
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="tal", description="Temporal action localization on PaddlePaddle.")
    group = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in COMMANDS:
        command.add(group)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # A class name must not stop a run in an ASCII locale.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments.action(arguments)
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        return 141
    except KeyboardInterrupt:
        print("tal: stopped; the same command carries on from here", file=sys.stderr)
        return 130
    except UserError as error:
        message = str(error)
    except OSError as error:
        message = f"{error}; check the path, its permissions and the free disk space"
    except MemoryError:
        message = (
            "out of memory; close other programs, or lower the batch size, the network's size or "
            "the length of the videos. Finished work is kept"
        )
    else:
        return 0
    print(f"tal: {message}", file=sys.stderr)
    return 2
