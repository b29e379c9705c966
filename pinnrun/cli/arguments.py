"""The subcommands by name, and the arguments that each takes."""

import argparse
from functools import partial
from pathlib import Path
from typing import NoReturn

from pinnrun.errors import BadInput

COMMANDS = {
    "list": "problems, experiments and options, a line each",
    "new": "write a commented problem file to start from",
    "check": "print a problem as it is understood, with its scales, and draw its domain",
    "predict": "evaluate a run at the points of a table",
    "export": "write a run's solution on a grid or mesh, or as an ONNX model",
    "optimize": "find a family's best design, and confirm it by a fresh solve",
    "resume": "carry on a run or a sweep, or take a finished one to a tighter tolerance",
    "compare": "put runs side by side, in a table and figures",
    "completion": "print the script that completes these words in a shell",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}\n{' '.join(self.format_usage().split())}")


def parser_for(command: str) -> Parser:
    parser = Parser(prog=f"pinnrun {command}", description=f"{COMMANDS[command].capitalize()}.")
    add = parser.add_argument
    if command == "new":
        add("file", type=Path, metavar="FILE", help="a .yaml file that does not exist yet")
        add("--from", dest="source", metavar="PROBLEM", help="start from this built-in problem or file")
    elif command == "check":
        add("problem", metavar="FILE", help="a problem file, or the name of a built-in problem")
        add("overrides", nargs="*", metavar="KEY=VALUE", help="as for training")
        add("--picture", type=Path, metavar="PNG", help="where to draw the domain (default: outputs/NAME/domain.png)")
    elif command == "predict":
        add("run", type=Path, metavar="RUN", help="a run's folder")
        add("points", type=Path, metavar="POINTS", help="a table with a column for each coordinate")
        add("--out", type=Path, required=True, metavar="FILE", help="the CSV file to write")
        add("--eval", dest="evals", nargs="+", action="extend", default=[], metavar="NAME=EXPR", help="more columns")
        add("--case", metavar="NAME", help="the case of all points, if the run has cases and the table no such column")
        _add_at(parser, "a family's parameter for all points, if the table has no column for it")
        add("--errors", action="store_true", help="add NAME.error, the standard error, after each column")
        add(
            "--outside", choices=["refuse", "skip"], default="refuse", help="what to do with a point outside the domain"
        )
    elif command == "export":
        add("run", type=Path, metavar="RUN", help="a run's folder")
        add("file", type=Path, metavar="FILE", help="a .vtu, .npz, .csv or .onnx file")
        add("--resolution", type=int, metavar="N", help="points along each coordinate")
        add("--case", metavar="NAME", help="one of the run's cases (default: all)")
        _add_at(parser, "the member of a family (default: the one in `parameters`)")
    elif command == "optimize":
        add("run", type=Path, metavar="RUN", help="a family's folder")
        goal = parser.add_mutually_exclusive_group(required=True).add_argument
        goal("--maximize", "--maximise", metavar="EXPR", help="an output, or any expression that is one number")
        goal("--minimize", "--minimise", metavar="EXPR")
        add(
            "--subject-to",
            dest="limits",
            nargs="+",
            action="extend",
            default=[],
            metavar="LIMIT",
            help='such as "L*b <= 6e-5"',
        )
        _add_at(parser, "a parameter to hold fixed")
        add("--starts", type=int, metavar="N", help="how many searches to make (default: 8)")
        add("--out", type=Path, metavar="FILE", help="a .json file to write")
    elif command == "resume":
        add("run", type=Path, metavar="RUN_OR_SWEEP", help="a run's or a sweep's folder")
        add("overrides", nargs="*", metavar="KEY=VALUE", help="such as tolerance, max_seconds, device and out")
    elif command == "compare":
        add("runs", type=Path, nargs="+", metavar="RUN_OR_SWEEP", help="folders of runs or sweeps")
        add(
            "--over",
            action="append",
            default=[],
            metavar="KEY[,KEY]",
            help="a row of medians for runs that differ only in this, such as seed, as CSV, Markdown and LaTeX",
        )
        add("--out", type=Path, metavar="DIR", help="a new folder (default: outputs/compare/TIME)")
    elif command == "completion":
        add("shell", nargs="?", choices=["bash", "zsh"], default="bash")
    if command in ("predict", "export", "optimize", "resume"):
        _add_code(parser)
    return parser


def _add_code(parser: Parser) -> None:
    add = partial(parser.add_argument, action="append", default=[])
    add("--allow", metavar="FILE:NAME", help="import this network, sampler or optimizer, which the run needs")
    add(
        "--function",
        dest="functions",
        metavar="NAME=FILE:NAME",
        help="import a function that the run's expressions call",
    )


def _add_at(parser: Parser, meaning: str) -> None:
    parser.add_argument("--at", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help=meaning)
