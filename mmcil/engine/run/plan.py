"""A run's steps with their images counted and checked, before anything trains."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from mmengine.dist import get_world_size

from mmcil.engine.config import stock
from mmcil.engine.config.resolve import Resolver, Stage
from mmcil.engine.run.identity import Identity, step_identity
from mmcil.engine.speed.options import Speed
from mmcil.engine.task.base import Images, Settings
from mmcil.engine.training.checkpoints import FINAL
from mmcil.engine.training.hardware import describe_devices
from mmcil.errors import InputError
from mmcil.files import step_folder
from mmcil.scenario import Step


@dataclass(frozen=True)
class StepPlan:
    """One step, ready to run.

    Attributes:
        evaluations: The configs that score the step, by the prefix of their scores.
        facts: What the results say about the training images, such as the shots.
        hardware: Precision and batch sizes on this machine, for the results.
    """

    step: Step
    folder: Path
    stages: list[Stage]
    evaluations: dict[str, Settings]
    train_images: int
    val_images: int
    facts: Settings
    hardware: Settings
    identity: Identity

    @property
    def evaluation(self) -> Settings:
        """The config for the main validation set."""
        return self.evaluations[""]

    def schedules(self) -> Iterator[str]:
        """Yield a line for each stage that trains."""
        for stage in (stage for stage in self.stages if stage.kind == "train"):
            total, own = _total_batch(stage), stock.batch_shares(stage.settings)
            sizes = " or ".join(map(str, sorted(set(own))))
            split = f" ({sizes} per process)" * (len(own) > 1)
            rate = (stage.settings["optim_wrapper"].get("optimizer") or {}).get("lr")
            yield (
                f"{stage.name}: {_iterations(stage, self.train_images)} iterations, "
                f"batch {total}{split}, learning rate {rate}"
            )
            if sum(own) > total:
                yield "The processes outnumber the images, so some repeat the others' work."


@dataclass(frozen=True)
class Plan:
    """A whole run, ready to run."""

    work_dir: Path
    config: Settings
    protocol: Settings
    steps: list[StepPlan]

    def describe(self) -> str:
        """Return the devices, each step's classes and schedule, and any caveat about the scores."""
        last = self.steps[-1].hardware
        lines = [f"On {describe_devices(get_world_size())}, in {last['precision']}"]
        for plan in self.steps:
            added = plan.step.named(plan.step.added)
            learned = f"{len(added)} new classes: {', '.join(added)}" if added else "self-training"
            if plan.step.given:
                lines.append(f"Step {plan.step.index}: the given model, with {len(added)} classes")
                continue
            lines.append(f"Step {plan.step.index}: {plan.train_images} training images, {learned}")
            lines += [f"  {note}" for note in (*plan.schedules(), *plan.facts.get("notes", []))]
        found = self.protocol["data"]
        if self.protocol["smoke"]:
            lines.append("This is a smoke run: its scores mean nothing.")
        if self.protocol["published_data"] is False:
            published = self.config["scenario"]["published"]
            counts = [
                f"{found[key]} {split} images where that has {published[key]}"
                for key, split in (("train_images", "training"), ("val_images", "validation"))
                if key in found and found[key] != published.get(key, found[key])
            ]
            lines.append(
                "This is not the published data set, so scores do not compare with published "
                f"ones: it has {', and '.join(counts) or 'other training images'}."
            )
        return "\n".join(lines)


def training_dataset(stage: Stage) -> Settings:
    """Return the config of the images that a stage learns from."""
    loader = "train_dataloader" if stage.kind == "train" else "test_dataloader"
    return stage.settings[loader]["dataset"]


def _total_batch(stage: Stage) -> int:
    return stage.settings["train_dataloader"]["sampler"]["total_batch"]


def _draws(stage: Stage, images: int) -> int:
    return images * stage.settings["train_dataloader"]["sampler"].get("repeats", 1)


def _iterations(stage: Stage, images: int) -> int:
    loop = stage.settings["train_cfg"]
    per_epoch = max(_draws(stage, images) // _total_batch(stage), 1)
    return loop.get("max_iters") or loop["max_epochs"] * per_epoch


def _fit_to_images(stage: Stage, step: Step, images: int, may_repeat: bool) -> Settings:
    """Check a stage's image count, and choose its speed options. Return precision and batches."""
    if not images:
        raise InputError(
            f"Step {step.index} has no training images: none that scenario.setting allows shows "
            f"{' or '.join(step.named(step.added))}. Check scenario.steps, and that the masks "
            "hold class ids (255 means ignore)."
        )
    iterations, batches = 0, {}
    if stage.kind == "train":
        batches, total = stock.batch_sizes(stage.settings), _total_batch(stage)
        if _draws(stage, images) < total and not (may_repeat or step.shots):
            prefix = "later_steps." if step.index else ""
            raise InputError(
                f"Step {step.index} has {images} training images, fewer than one batch of {total}. "
                f"Lower {prefix}train_dataloader.batch_size, or add images."
            )
        iterations = _iterations(stage, images)
    speed = Speed(**stage.settings["model"]["speed"]).chosen(iterations)
    stage.settings["model"]["speed"] = asdict(speed)
    return {"precision": speed.precision, **batches}


def _training_images(
    resolver: Resolver, stage: Stage, record: Settings | None
) -> tuple[Images, Images]:
    """Summarise a stage's images, or use ``record`` if a finished base step's data is gone."""
    try:
        return resolver.task.images(training_dataset(stage))
    except InputError:
        if record is None or stage.refines or len(resolver.steps) == 1:
            raise
    content = record["identity"]["data_root.training_images"]
    note = "Its training data cannot be read any more, and is taken to be what it was."
    images = Images(record["result"]["train_images"], "", content, {"notes": [note]})
    return images, images


def _plan_step(
    resolver: Resolver, step: Step, may_repeat: bool, record: Settings | None
) -> tuple[StepPlan, Images, Images]:
    folder, stages = step_folder(resolver.work_dir, step.index), resolver.stages(step.index)
    hardware: Settings = {}
    train = all_train = Images(0, "", "")
    for stage in stages:
        train, all_train = _training_images(resolver, stage, None if step.index else record)
        hardware.update(_fit_to_images(stage, step, train.count, may_repeat))
    evaluations = resolver.evaluations(step.index, folder / FINAL, folder / "evaluation")
    scored = [resolver.task.images(e["test_dataloader"]["dataset"]) for e in evaluations.values()]
    val, all_val = scored[0]
    if not all(images.count for images, _ in scored):
        raise InputError(
            f"Step {step.index} has no validation image that shows one of its classes. "
            "Check val_dataloader.dataset, or scenario.holdout if it is set."
        )
    identity = step_identity(resolver, step.index, train, val)
    plan = StepPlan(
        step, folder, stages, evaluations, train.count, val.count, train.facts, hardware, identity
    )
    return plan, all_train, all_val


def scoring_protocol(resolver: Resolver, evaluation: Settings) -> Settings:
    """Return the choices that change the score of given weights."""
    scenario, first = resolver.scenario, resolver.steps[0]
    return {
        "dataset": scenario.dataset,
        "task": scenario.task if scenario.steps is None else None,
        "order": scenario.order,
        "classes": [step.named(step.added) for step in resolver.steps],
        "background": None if first.background is None else first.names[0],
        "background_in_means": first.background in first.old,
        "scored_on": "held-out training images" if scenario.holdout else "validation images",
        "holdout": scenario.holdout,
        "holdout_labels": scenario.holdout_labels,
        "smoke": resolver.smoke,
        **resolver.task.protocol(evaluation),
    }


def make_plan(
    resolver: Resolver, may_repeat: bool = False, finished_base: Settings | None = None
) -> Plan:
    """Resolve every step, and check its data. ``may_repeat`` lets few images fill a batch."""
    may_repeat = may_repeat or resolver.smoke
    planned = [_plan_step(resolver, step, may_repeat, finished_base) for step in resolver.steps]
    last, train, val = planned[-1]
    scenario = resolver.scenario
    data = {"train_images": train.count, "train_names": train.names}
    if not scenario.holdout:  # Else the validation images are not even opened.
        data["val_images"] = val.count
    published = {key: value for key, value in (scenario.published or {}).items() if key in data}
    protocol = {
        **scoring_protocol(resolver, last.evaluation),
        "method": resolver.method.get("name"),
        "setting": scenario.setting,
        **scenario.protocol(),
        "index_files": bool(scenario.index_files),
        "void": scenario.void,
        "seed": resolver.seed,
        "pretrained": [] if resolver.smoke else stock.pretrained_weights(resolver.run["model"]),
        **last.hardware,
        "data": data,
        "published_data": published.items() <= data.items() if published else None,
    }
    return Plan(resolver.work_dir, resolver.run, protocol, [plan for plan, _, _ in planned])
