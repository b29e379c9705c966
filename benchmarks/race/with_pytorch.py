"""A plain PyTorch loop on the classic set-up. `whole` extrapolates the time of all its published steps."""

import numpy as np
import torch
from torch import Tensor

from benchmarks.classics import CLASSICS
from benchmarks.race.stopwatch import Stopwatch

_BATCH = 20


def main() -> None:
    watch = Stopwatch()
    torch.manual_seed(0)
    classic = CLASSICS[watch.problem]()
    adam = torch.optim.Adam(classic.net.parameters())
    lbfgs = torch.optim.LBFGS(
        classic.net.parameters(), max_iter=_BATCH, max_eval=10 * _BATCH, history_size=50, line_search_fn="strong_wolfe"
    )
    began, steps, planned, going = watch.seconds, 0, classic.adam + classic.lbfgs, True

    def closure() -> Tensor:
        classic.net.zero_grad()
        loss = classic.loss()
        loss.backward()
        return loss

    def predict(points: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return classic.predict(torch.tensor(points, dtype=torch.float32)).numpy()

    while going:
        if steps < classic.adam:
            classic.schedule(steps)
            adam.param_groups[0]["lr"] = classic.rate(steps)
            adam.step(closure)
            steps += 1
        else:
            lbfgs.step(closure)
            before, steps = steps, classic.adam + lbfgs.state_dict()["state"][0]["n_iter"]
            # In float32 the line search comes to a point where it finds no lower loss.
            planned = steps if steps - before <= 1 else planned
        going = steps < planned and watch.seconds < watch.cap
        if watch.due or not going:
            watch.mark(predict, steps=steps, planned=planned, whole=began + (watch.seconds - began) * planned / steps)


if __name__ == "__main__":
    main()
