"""Times each method's iteration at its published model size, and the share outside its networks.

python benchmarks/overhead.py [--batch N] [CONFIG ...]

The networks' time is that of their modules' forward calls and of the backward pass. Loading,
losses, hooks and the optimiser are outside.
"""

import argparse
import contextlib
import io
import time

import torch
from torch.nn.modules import module as hooks

import mmcil
import mmcil.det
import mmcil.seg
from mmcil.engine.run import benchmark
from mmcil.engine.training.optim import StepOptimWrapper

INCREMENTAL = ("ft", "lwf", "ilt", "lwf_mc", "ewc", "pi", "rw", "mib", "ewf", "plop", "dkd")
CONFIGS = [
    *(f"{method}/voc_15-5" for method in (*INCREMENTAL, "wilson")),
    *(f"{method}/voc07_15-5" for method in ("ilod", "faster_ilod", "mma")),
    *(f"{method}/voc_fewshot_ss" for method in ("pifs", "spn")),
    *("strict/voc_zerolabel", "zs3/voc_zerolabel", "cagnet/voc_zerolabel"),
    *(f"{method}/voc_points" for method in ("unlabeled_loss", "image_level")),
    "pdml/ade_points",
]
NOT_NETWORKS = ("Loss", "Labeller", "PreProcessor", "Preprocessor", "Incremental")


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class NetworkClock:
    """Adds up the time inside the outermost network modules, per iteration."""

    def __init__(self):
        self.depth, self.inside, self.ticks = 0, 0.0, []
        hooks.register_module_forward_pre_hook(lambda module, _: self.move(module, 1))
        hooks.register_module_forward_hook(lambda module, *_: self.move(module, -1))
        backward, tick = StepOptimWrapper.backward, benchmark._Stopwatch._tick

        def timed_backward(*args, **kwargs):
            self.move(None, 1)
            backward(*args, **kwargs)
            self.move(None, -1)

        def timed_tick(stopwatch):
            self.ticks.append((now(), self.inside))
            tick(stopwatch)

        StepOptimWrapper.backward, benchmark._Stopwatch._tick = timed_backward, timed_tick

    def move(self, module, step):
        if not any(word in type(module).__name__ for word in NOT_NETWORKS):
            self.depth += step
            if self.depth == max(step, 0):
                self.inside -= step * now()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=CONFIGS)
    parser.add_argument("--batch", type=int, default=2)
    given, clock = parser.parse_args(), NetworkClock()
    benchmark.WARM_UP = 1
    for name in given.configs:
        cfg = mmcil.load_config(name)
        options = {"later_steps.optim_wrapper.optimizer.lr": 0}
        options |= {"scenario.cycles": 1} if "cycles" in cfg.scenario else {}
        options |= {"method.hooks.warm_up.epochs": 0} if "wilson" in name else {}
        with contextlib.redirect_stdout(io.StringIO()):
            mmcil.benchmark(cfg, batch=given.batch, iterations=1, options=options)
        (start, before), (end, after) = clock.ticks[-2:]
        outside = 1 - (after - before) / (end - start)
        print(f"{name}: {end - start:.2f} s, {outside:.1%} outside the networks", flush=True)
