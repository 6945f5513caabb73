"""Runs ``extend``'s trainings as the stages of one step, and leaves an ordinary run's folder.

The step is trained in rounds, each from the end of the one before. A trial is a first round that
may be discarded. The run's config lists the rounds that were kept, so that ``mmcil train``
repeats it.
"""

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mmengine import Config
from mmengine.registry import HOOKS

from mmcil.deploy.extending.progress import Progress, ProgressHook
from mmcil.deploy.loading import open_model
from mmcil.deploy.pretrained import PretrainedModel
from mmcil.engine.config.loading import overlaid, write_config
from mmcil.engine.config.resolve import Resolver
from mmcil.engine.methods.fusion import fuse
from mmcil.engine.run import workdir
from mmcil.engine.run.driver import run_stage, run_steps
from mmcil.engine.run.plan import Plan, make_plan
from mmcil.engine.run.runners import CONFIG_FILE
from mmcil.engine.speed.options import Speed
from mmcil.engine.task.base import Settings, Task
from mmcil.engine.training.checkpoints import (
    FINAL,
    is_whole,
    read_own_checkpoint,
    resumable_checkpoints,
    write_checkpoint,
)
from mmcil.engine.training.distributed import on_main_process
from mmcil.files import step_folder

BALANCING_HOOKS = ("fusion", "prior")


class Round(NamedTuple):
    """One training, with its own warm-up and decay, on a folder of completed labels."""

    number: int
    rate: float
    iterations: int
    completed: Path

    @property
    def name(self) -> str:
        return f"round_{self.number}_lr_{self.rate:.2g}"


class Balance(NamedTuple):
    """Weight fusion's ``alpha``, and how far to lower the new biases, jointly or per class."""

    alpha: float
    shift: float | tuple[float, ...]


@dataclass
class Trainer:
    """Trains the rounds. Every process must call each method, except for :meth:`balanced`.

    Attributes:
        config: Returns the run's config for a folder of completed labels.
        given: The model to extend.
    """

    config: Callable[[Path], Config]
    given: PretrainedModel
    work_dir: Path
    task: Task
    progress: Progress

    def plan(self, cfg: Config) -> Plan:
        """Resolve a config, and make sure that step 0 has its weights."""

        def planned() -> Plan:
            plan = make_plan(Resolver(cfg, self.work_dir, self.task), may_repeat=True)
            if not (plan.steps[0].folder / FINAL).exists():
                workdir.adopt_given(plan.steps[0], cfg.load_from)
            return plan

        return on_main_process(planned)

    def _overlay(self, own: Round, seed: int) -> Settings:
        dataset = self.config(own.completed).train_dataloader.dataset.to_dict()
        # With one seed, each round would begin by repeating the batches of the one before.
        sampler = dict(seed=seed + own.number)
        return dict(
            train_cfg=dict(max_iters=own.iterations),
            optim_wrapper=dict(optimizer=dict(lr=own.rate)),
            train_dataloader=dict(sampler=sampler, dataset=dict(data_root=dataset["data_root"])),
        )

    def _config(self, rounds: Sequence[Round], balance: Balance | None) -> Config:
        """Return a config with a stage per round. Without ``balance``, a spare stage follows."""
        settings = self.config(rounds[-1].completed).to_dict()
        method, seed = settings["method"], settings["randomness"]["seed"]
        method.setdefault("hooks", {})
        hooks = {k: v for k, v in method["hooks"].items() if k not in BALANCING_HOOKS}
        earlier = rounds if balance is None else rounds[:-1]
        stages = {own.name: dict(self._overlay(own, seed), hooks=hooks) for own in earlier}
        method["stages"] = {**stages, "train": {}}
        if balance is not None:
            for name, key, value in zip(BALANCING_HOOKS, balance._fields, balance, strict=True):
                if method["hooks"].get(name):
                    method["hooks"][name][key] = value
        return Config(overlaid(settings, self._overlay(rounds[-1], seed)))

    def _folder(self, own: Round) -> Path:
        return step_folder(self.work_dir, 1) / own.name

    def train(self, rounds: Sequence[Round]) -> None:
        """Train the last of ``rounds``, or resume it, unless it is done."""
        if not on_main_process(lambda: is_whole(self._folder(rounds[-1]) / FINAL)):
            stage = self.plan(self._config(rounds, None)).steps[1].stages[-2]
            with redirect_stdout(io.StringIO()):  # The stage's folder keeps its log.
                run_stage(stage, [ProgressHook(self.progress)])

    def balanced(self, own: Round, balance: Balance) -> PretrainedModel:
        """Return a round's model, as the balancing hooks would leave it."""
        trained = open_model(self._folder(own) / CONFIG_FILE, self._folder(own) / FINAL)
        network = trained.network(Speed(compile_network=False))
        fuse(network, self.given.weights, balance.alpha)
        if balance.shift:
            prior = dict(old_classes=len(self.given.classes), shift=balance.shift)
            HOOKS.build(dict(prior, type="NewClassPriorHook")).apply(network)
        return replace(trained, weights=network.state_dict())

    def conclude(self, rounds: Sequence[Round], balance: Balance) -> Plan:
        """Make the last round's balanced weights those of the step, and return the run's plan."""
        plan = self.plan(self._config(rounds, balance))
        last = plan.steps[1].stages[-1]

        def publish() -> None:
            if not is_whole(last.folder / FINAL):
                checkpoint = read_own_checkpoint(self._folder(rounds[-1]) / FINAL)
                checkpoint["state_dict"] = self.balanced(rounds[-1], balance).weights
                write_config(last.settings, last.folder / CONFIG_FILE)
                write_checkpoint(last.folder / FINAL, checkpoint)

        on_main_process(publish)
        return plan

    def run(self, plan: Plan) -> Settings:
        """Train what the plan still lacks, score both steps, and return the results."""
        with redirect_stdout(io.StringIO()):
            return run_steps(plan, hooks=[ProgressHook(self.progress)])

    def discard_rounds(self) -> None:
        """Delete the rounds' weights, but not their logs."""
        for folder in step_folder(self.work_dir, 1).glob("round_*_lr_*/"):
            for path in (*resumable_checkpoints(folder), folder / FINAL):
                path.unlink(missing_ok=True)
