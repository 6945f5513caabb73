"""Turns (config, step) into ordinary OpenMMLab configs, one per stage."""

import copy
import math
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import get_world_size
from mmengine.registry import HOOKS, TASK_UTILS, DefaultScope, init_default_scope
from mmengine.utils import import_modules_from_strings

from mmcil.engine.config import stock
from mmcil.engine.config.loading import (
    RUNTIME_KEYS,
    STEP_KEYS,
    all_datasets,
    leaf_datasets,
    overlaid,
)
from mmcil.engine.config.method import PART_KEYS, StepMethod, method_key, step_method
from mmcil.engine.speed.options import Speed
from mmcil.engine.task.base import TASKS, Settings, StageContext, Task, task_package
from mmcil.engine.training.checkpoints import FINAL
from mmcil.engine.training.sampler import derive_seed
from mmcil.errors import check_choice, check_count, check_keys
from mmcil.files import step_folder
from mmcil.scenario import Scenario

SMOKE_ITERATIONS = 2
SMOKE_BATCH = 2


@dataclass(frozen=True)
class Stage:
    """One Runner's work. It ends by writing ``final.pth`` in its folder."""

    name: str
    kind: str
    settings: Settings
    refines: bool = False

    @property
    def folder(self) -> Path:
        return Path(self.settings["work_dir"])


def open_task(settings: Settings) -> Task:
    """Register the parts that a config needs, and return the task for its kind of model."""
    import_module(task_package(settings))
    import_modules_from_strings(**(settings.get("custom_imports") or {"imports": None}))
    current = DefaultScope.get_current_instance()
    if current is None or current.scope_name != settings["default_scope"]:
        init_default_scope(settings["default_scope"])
    return TASKS[settings["default_scope"]]()


class Resolver:
    """Derives each step's configs from a run's config. It writes nothing.

    The order is: the file, command-line options, ``later_steps``, the stage's own overlay, and
    last the values that follow from the scenario and the hardware.

    Args:
        cfg: The run's config.
        work_dir: The run's folder.
        task: A task to share with other resolvers, so that the data is read once.
    """

    def __init__(self, cfg: Config, work_dir: Path, task: Task | None = None) -> None:
        self.run: Settings = cfg.to_dict()
        for part in stock.nested_dicts(self.run):
            # `mmseg::` bases stamp this on every part, though it is the default anyway.
            if part.get("_scope_", False) == self.run.get("default_scope"):
                del part["_scope_"]
        self.work_dir = work_dir.resolve()
        self.smoke = bool(self.run.get("smoke"))
        self.seed = (self.run.get("randomness") or {}).get("seed", 0)
        check_count("randomness.seed", self.seed, least=0)
        check_keys(self.run.get("randomness") or {}, ("seed", "deterministic"), "randomness")
        check_keys(self.run.get("later_steps") or {}, STEP_KEYS, "later_steps")
        scaling = self.run.get("auto_scale_lr") or {}
        self.auto_scale_lr = scaling if scaling.get("enable") else None
        self.method: Settings = self.run.get("method") or {}
        step_method(self.method, 1)  # A mistyped key fails even in a run of one step.
        self.scenario = Scenario.from_config(self.run["scenario"])
        self.task = task or open_task(self.run)
        self.classes = self.task.classes(self.user_settings(0))
        self.steps = self.scenario.make_steps(self.classes)

    def step_sizes(self, index: int) -> list[int]:
        """Return how many classes each step up to ``index`` adds."""
        return [len(step.added) for step in self.steps[: index + 1]]

    def user_settings(self, index: int, overlay: Settings | None = None) -> Settings:
        """Return the stock keys as the user set them for one step."""
        settings = {key: self.run[key] for key in (*STEP_KEYS, *RUNTIME_KEYS) if key in self.run}
        settings = overlaid(settings, (self.run.get("later_steps") or {}) if index else {})
        settings = overlaid(settings, overlay) if overlay else settings
        for dataset in all_datasets(settings):
            root = "second_data_root" if dataset.pop("second_root", False) else "data_root"
            dataset.setdefault("data_root", self.run.get(root))
        # Stock configs list the back ends in a helper variable; here that key works on its own.
        if self.run.get("vis_backends") and settings.get("visualizer"):
            settings["visualizer"].setdefault("vis_backends", self.run["vis_backends"])
        return settings

    def stages(self, index: int) -> list[Stage]:
        """Return the stages of a step. The last one works in the step's own folder."""
        if self.steps[index].given:
            return []
        context = self._context(index)
        folder = step_folder(self.work_dir, index)
        method, stages = context.method, []
        specs = {**method.stages, **method.refinements}
        for position, (name, spec) in enumerate(specs.items(), 1):
            key = f"{method_key(index)}.{'refinements' if name in method.refinements else 'stages'}"
            check_keys(spec, ("kind", "restart", *PART_KEYS, *STEP_KEYS), f"{key}.{name}")
            settings = self.user_settings(index, {k: spec[k] for k in STEP_KEYS if k in spec})
            settings["work_dir"] = str(folder if position == len(specs) else folder / name)
            context = replace(context, method=method.with_parts(spec, f"{key}.{name}"))
            if spec.get("restart"):
                context = replace(context, start_from=context.previous_checkpoint)
            kind = spec.get("kind", "train")
            (self._resolve_pass if kind == "pass" else self._resolve)(settings, context)
            stages.append(Stage(name, kind, settings, refines=name in method.refinements))
            context = replace(context, start_from=stages[-1].folder / FINAL)
        return stages

    def evaluation(
        self,
        index: int,
        checkpoint: Path,
        folder: Path,
        *,
        use_test_set: bool = False,
        use_second_set: bool = False,
        tta: bool = False,
        show_dir: Path | None = None,
    ) -> Settings:
        """Return the config that scores a step's weights. It needs no other step's files."""
        settings = self.user_settings(index)
        settings.update(work_dir=str(folder))
        if use_test_set:
            for part in ("dataloader", "evaluator"):
                val, test = f"val_{part}", f"test_{part}"
                settings[val] = settings.get(test) or settings.get(val)
        if use_second_set:
            settings["val_dataloader"] = settings["second_val_dataloader"]
        user_hooks = copy.deepcopy(stock.as_list(settings.get("custom_hooks")))
        context = self._context(index)
        network_only = StepMethod(classifier=context.method.classifier)
        self._resolve(settings, replace(context, start_from=checkpoint, method=network_only))
        settings.update(load_from=str(checkpoint), custom_hooks=user_hooks)
        settings["model"]["speed"].update(compile_losses=False, compile_network=False)
        _drop_training(settings)
        self.task.prepare_evaluation(settings, tta, show_dir)
        return settings

    def evaluations(self, index: int, *args: Any, **options: Any) -> dict[str, Settings]:
        """Return :meth:`evaluation` for each validation set, by the prefix of its scores."""
        configs = {"": self.evaluation(index, *args, **options)}
        if self.user_settings(index).get("second_val_dataloader") and not self.scenario.holdout:
            configs["second/"] = self.evaluation(index, *args, **options, use_second_set=True)
        return configs

    def _context(self, index: int) -> StageContext:
        previous = step_folder(self.work_dir, index - 1) / FINAL if index else None
        selection = self.scenario.selection(self.classes, index)
        if selection.shots and self.smoke:
            selection = replace(selection, shots={**selection.shots, "lenient": True})
        return StageContext(
            scenario=self.scenario,
            classes=self.classes,
            step=self.steps[index],
            selection=selection,
            method=step_method(self.method, index),
            folder=step_folder(self.work_dir, index),
            first_method=step_method(self.method, 0),
            start_from=previous,
            previous_checkpoint=previous,
            previous_model=self.user_settings(index - 1)["model"] if index else None,
            smoke=self.smoke,
        )

    def _resolve(self, settings: Settings, context: StageContext) -> None:
        index = context.step.index
        speed = Speed.from_config(settings.pop("speed", None))
        if self.auto_scale_lr:
            stock.scale_rate(settings, self.auto_scale_lr)
        if self.smoke:
            speed = replace(speed, compile_losses=False, compile_network=False)
            _shrink_for_smoke(settings)
        if context.step.shots:
            _shrink_batch(settings, context.step.shots)
        if self.smoke or context.start_from:
            stock.clear_pretrained(settings["model"])
        elif self.run.get("load_from"):
            settings["load_from"] = self.run["load_from"]
        # Whether compiling pays is decided when the number of images is known.
        speed = replace(speed, precision=speed.chosen().precision)
        settings["model"]["speed"] = asdict(speed)
        randomness = self.run.get("randomness") or {}
        settings["randomness"] = {**randomness, "seed": derive_seed(self.seed, index)}
        imports = stock.as_list((settings.get("custom_imports") or {}).get("imports"))
        imports = list(dict.fromkeys([task_package(settings), *imports]))
        settings["custom_imports"] = {"imports": imports}
        if settings.get("visualizer"):
            settings["visualizer"].pop("name", None)  # Instances are cached by name.

        smoke = self.smoke or getattr(self.scenario, "from_smoke", False)
        sizes = self.step_sizes(index)
        hooks = [dict(type="StepStateHook", step=index, step_sizes=sizes, smoke=smoke)]
        for name, hook in context.method.hooks.items():
            hooks.append(context.complete(hook, HOOKS, f"hooks.{name}"))
        if context.start_from is not None:
            hooks.insert(0, _transition_hook(context))
        settings["custom_hooks"] = hooks + stock.as_list(settings.get("custom_hooks"))
        for own_key in ("pass_pipeline", "second_val_dataloader"):
            settings.pop(own_key, None)
        stock.set_train_loader(settings)
        stock.set_evaluation_loader(settings["val_dataloader"])
        stock.set_loop(settings)
        stock.set_optimizer(settings, speed)
        self.task.specialise(settings, context)
        stock.set_processes(settings)
        for loop in ("val_cfg", "test_cfg"):
            settings[loop] = settings.get(loop) or {}
            check_choice(f"{loop}.fp16", settings[loop].get("fp16", False), (False,))
        for part in ("dataloader", "evaluator"):
            settings[f"test_{part}"] = copy.deepcopy(settings[f"val_{part}"])

    def _resolve_pass(self, settings: Settings, context: StageContext) -> None:
        """Resolve a ``pass`` stage: a test loop over the unaugmented training images, for hooks."""
        scoring_pipeline = leaf_datasets(settings["val_dataloader"]["dataset"])[0]["pipeline"]
        plain_pipeline = settings.get("pass_pipeline") or scoring_pipeline
        for dataset in leaf_datasets(settings["train_dataloader"]["dataset"]):
            dataset["pipeline"] = copy.deepcopy(plain_pipeline)
        self._resolve(settings, context)
        settings["test_dataloader"]["dataset"] = settings["train_dataloader"]["dataset"]
        settings["test_evaluator"] = []
        _drop_training(settings)


def _transition_hook(context: StageContext) -> Settings:
    """Return the hook that starts a stage from the weights before it."""
    init = context.method.init and context.complete(context.method.init, TASK_UTILS, "init")
    return dict(type="StepTransitionHook", checkpoint=str(context.start_from), init=init)


def _drop_training(settings: Settings) -> None:
    for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler", "compile"):
        settings.pop(key, None)
    for key in ("val_dataloader", "val_cfg", "val_evaluator"):
        del settings[key]
    settings["default_hooks"]["checkpoint"] = None
    # Tuning cuDNN anew for each image's size would take longer than the pass.
    (settings.get("env_cfg") or {}).pop("cudnn_benchmark", None)


def _shrink_batch(settings: Settings, images: int) -> None:
    """Limit the batch to a few-shot step's images, rounded up to divide into equal passes."""
    stock.check_batch(settings)
    passes = settings["optim_wrapper"].get("accumulative_counts", 1)
    loader = settings["train_dataloader"]
    loader["batch_size"] = min(loader["batch_size"], math.ceil(images / passes) * passes)


def _shrink_for_smoke(settings: Settings) -> None:
    passes = settings["optim_wrapper"].get("accumulative_counts", 1)
    settings["train_dataloader"]["batch_size"] = SMOKE_BATCH * passes * get_world_size()
    for key, length in (("max_epochs", 1), ("max_iters", SMOKE_ITERATIONS)):
        if key in settings["train_cfg"]:
            settings["train_cfg"][key] = length
