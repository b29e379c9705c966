"""The `pinnrun` command. Each subcommand imports what it needs, so --help and list answer at once."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

from pinnrun.cli.arguments import COMMANDS, parser_for
from pinnrun.errors import BadInput, Breakdown, suggestion
from pinnrun.runner.signals import Interrupted

HELP = """\
pinnrun solves differential equations with physics-informed neural networks, and estimates the error.

Train
  pinnrun problem=kirsch sampler=focused          a built-in problem
  pinnrun problem=./mine.yaml tolerance=1e-4      your own file
  pinnrun -m problem=burgers seed=0,1,2           a sweep, with a summary at its end
  pinnrun experiment=spectral_bias                a ready sweep: a failure beside its remedy

Commands (each has --help)
{commands}

Keys (pinnrun list shows the options of each group)
  problem, problem.KEY       a name or a path, and any key of the file: problem.parameters.nu=0.01/pi
  representation             .width .depth .activation .K .patches .target
  sampler                    .points .points_on.PLACE .target
  schedule                   .epsilon .windows .stages
  optimizer                  .steps .total_steps .lr .warmup .target
  preset                     default, classic (as published) or smoke (a few seconds)
  tolerance, max_seconds     the error wanted, and the time allowed
  seed, device, dtype, out, figures, animate, tensorboard, loss.balance, loss.weights.TERM
  hydra/launcher             joblib or submitit_slurm, for a sweep in parallel
  hydra/sweeper              optuna, to search a sweep's values for the least estimated error

Exit status
  0 done, 1 training broke down, 2 bad input, 130 or 143 interrupted,
  3 neither trusted to the tolerance nor fitted to the noise of the data, or an optimum that is not confirmed
"""


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        set_up_process()
    words = list(sys.argv[1:] if arguments is None else arguments)
    return guarded(lambda: _dispatch(words))


def set_up_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A batch job's locale may have no ±, which must not cost the run.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch and SymPy makes many lasting objects, which a short run need never have the collector walk.
    gc.set_threshold(800_000)
    atexit.register(gc.freeze)


def guarded(action: Callable[[], int]) -> int:
    """Turns each expected way of failing into a few lines and its exit status."""

    def terminated(number: int, _frame: object) -> None:
        raise Interrupted(number, "Stopped.")

    before = signal.signal(signal.SIGTERM, terminated)
    try:
        return action()
    except BadInput as error:
        return _fail(str(error), 2)
    except Breakdown as error:
        return _fail(str(error), 1)
    except Interrupted as error:
        return _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        return _fail("Stopped.", 130)
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 1)
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(message: str, status: int) -> int:
    print(f"pinnrun: {message}", file=sys.stderr)
    return status


def _dispatch(words: list[str]) -> int:
    if words and words[0] in COMMANDS:
        from pinnrun.cli import commands

        options = vars(parser_for(words[0]).parse_intermixed_args(words[1:]))
        return getattr(commands, f"{words[0]}_command")(**options) or 0
    if not words or {"-h", "--help"} & set(words) or words == ["help"]:
        print(HELP.format(commands="\n".join(f"  {name:12}{text}" for name, text in COMMANDS.items())), end="")
        return 0
    if "--version" in words:
        from importlib.metadata import version

        print(f"pinnrun {version('pinnrun')}")
        return 0
    if "=" not in words[0] and not words[0].startswith(("-", "~")):
        from pinnrun.compose.catalogue import names

        meant = words[0] in names("problem") or words[0].endswith((".yaml", ".yml"))
        hint = f"To train it: pinnrun problem={words[0]}" if meant else suggestion(words[0], COMMANDS)
        raise BadInput(f"{words[0][:80]} is not a command. {hint}")

    from pinnrun.cli.train import train

    return train(words)
