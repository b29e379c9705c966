"""One job of a sweep, in its own process: python -m pinnrun.cli.job FOLDER SLOT [TARGET ...]."""

import sys
from pathlib import Path

from pinnrun.cli.main import guarded, set_up_process
from pinnrun.runner.signals import stopped_by_file
from pinnrun.user_code import UserCode


def run_job(folder: Path, slot: int, allowed: list[str]) -> int:
    # Imported only now, so that a signal meanwhile is an orderly stop.
    from pinnrun.cli.resume import resume_run
    from pinnrun.results.folder import read_config
    from pinnrun.runner.worker import POLL_SECONDS, STOP

    with stopped_by_file(folder / STOP, POLL_SECONDS):
        if read_config(folder).get("device") != "cpu":
            from pinnrun.training.device import take_gpu_in_turn

            take_gpu_in_turn(slot)
        return resume_run(folder, [], UserCode.named(allowed, {}))


if __name__ == "__main__":
    set_up_process()
    sys.exit(guarded(lambda: run_job(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])))
