"""One job of a sweep, in its own process: python -m pinnrun.cli.job FOLDER SLOT."""

import sys
from pathlib import Path

from pinnrun.cli.main import guarded, set_up_process


def run_job(folder: Path, slot: int) -> int:
    import torch

    from pinnrun.cli.resume import resume_run

    if torch.cuda.device_count() > 1:
        torch.cuda.set_device(slot % torch.cuda.device_count())
    return resume_run(folder, [])


if __name__ == "__main__":
    set_up_process()
    sys.exit(guarded(lambda: run_job(Path(sys.argv[1]), int(sys.argv[2]))))
