"""One run of ``extend``, from checked inputs to a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.dist import get_world_size

from mmcil.deploy.extending.completion import Completion
from mmcil.deploy.extending.evidence import Evidence
from mmcil.deploy.extending.inputs import FULL_LABELS, Inputs
from mmcil.deploy.extending.journal import Journal
from mmcil.deploy.extending.labeller.finders import LabellerFinder, model_finder
from mmcil.deploy.extending.labels.kind import LabelKind
from mmcil.deploy.extending.progress import Progress
from mmcil.deploy.extending.recipes import read_recipe
from mmcil.deploy.extending.run_config import run_config
from mmcil.deploy.extending.sampling import HELD_OUT_SHARE, MOST_HELD_OUT
from mmcil.deploy.extending.synthesis import inversion
from mmcil.deploy.extending.synthesis.sheets import Sheets, tile_labels
from mmcil.deploy.extending.trainer import Trainer
from mmcil.deploy.extending.trials import Trials, fixed_settings, round_lengths
from mmcil.deploy.extending.verdict import measure
from mmcil.deploy.pretrained import PretrainedModel
from mmcil.engine.config.loading import load_config
from mmcil.engine.config.resolve import Resolver, open_task
from mmcil.engine.run import workdir
from mmcil.engine.run.plan import Plan
from mmcil.engine.run.preflight import check_parts
from mmcil.engine.task.base import Settings
from mmcil.engine.training.distributed import on_main_process
from mmcil.engine.training.hardware import describe_devices
from mmcil.errors import InputError
from mmcil.files import RUN_RECORD

FIRST_LABELS = "labels"
LEAST_ITERATIONS = 10
"""A run with fewer iterations is marked as a smoke run."""
USUAL_TRIALS, USUAL_BALANCES = 3, 2


def _label_kind(inputs: Inputs) -> LabelKind:
    # The imports are local, since only one of mmseg and mmdet may be installed.
    if inputs.trained.scope == "mmseg":
        from mmcil.deploy.extending.labels.masks import MaskLabels

        return MaskLabels(inputs.trained, inputs.classes)
    from mmcil.deploy.extending.labels.boxes import BoxLabels

    return BoxLabels(inputs.trained, inputs.classes)


@dataclass
class Extension:
    """One ``extend`` run. Its constructor writes nothing. Every process must call each method."""

    inputs: Inputs
    method: str
    options: Mapping[str, Any]
    seed: int | None
    work_dir: Path

    def __post_init__(self) -> None:
        self.recipe = read_recipe(self.method, self.inputs)
        self.checked = self._config(None)
        self.task = open_task(self.checked.to_dict())
        check_parts([[], Resolver(self.checked, self.work_dir, self.task).stages(1)])
        self.trial_settings = None if self.checked.get("smoke") else self.recipe.trials
        self.fixed = fixed_settings(self.checked, self.options)
        self.batch = self.checked.train_dataloader.batch_size
        self.lengths = self._lengths()
        self.kind, self.journal = _label_kind(self.inputs), Journal(self.work_dir)

    def _config(self, completed: Path | None) -> Config:
        settings = run_config(self.inputs, self.recipe, self.work_dir, completed)
        cfg = load_config(settings, self.options, seed=self.seed)
        if fixed_settings(cfg, self.options).get("iterations", LEAST_ITERATIONS) < LEAST_ITERATIONS:
            cfg.scenario.from_smoke = True
        return cfg

    def _lengths(self) -> list[int]:
        """Return the iterations of each round that may be run."""
        most = self.checked.train_cfg.max_iters
        if self.trial_settings is None:
            return [most]
        first = min(max(self.trial_settings.images // self.batch, 1), most)
        if "iterations" in self.fixed:
            return [first, most - first] if most > first else [most]
        return round_lengths(first, most)

    def describe(self) -> str:
        """Return a summary of the classes, images and planned work."""
        inputs, device = self.inputs, describe_devices(get_world_size())
        taught = [f"New: {', '.join(inputs.new)}."] * bool(inputs.new)
        taught += [f"More examples of: {', '.join(inputs.known)}."] * bool(inputs.known)
        old = sum(image.contents is not None for image in inputs.others)
        length = f"{sum(self.lengths)} iterations of {self.batch} images"
        steps = [f"train for {length}"]
        if self.trial_settings:
            steps = [
                "synthesise images of the old classes that are scarce",
                *["try learning rates"] * ("rate" not in self.fixed),
                f"train for {'' if 'iterations' in self.fixed else 'up to '}{length}",
                "balance old against new",
            ]
        steps = [*["label the further images"] * bool(inputs.others), *steps, "judge the result"]
        return (
            f"The model has {len(inputs.trained.classes)} classes. {' '.join(taught)}\n"
            f"Images: {len(inputs.train)} with {inputs.labels}, {len(inputs.held_out)} held "
            f"out, {old} old and {len(inputs.others) - old} unlabelled.\n"
            f"Method: {self.method}, on {device}. Plan: {'; '.join(steps)}."
        )

    def start(self, progress: Progress) -> None:
        """Tell the progress bar about all the work that may follow."""
        inputs, self.progress = self.inputs, progress
        self.completion = Completion(inputs, self.kind, self.journal, progress)
        self.evidence = cache(lambda folder: Evidence(folder, self.kind, progress))
        config = cache(self._config)
        self.trainer = Trainer(config, inputs.trained, self.work_dir, self.task, progress)
        others, searching = len(inputs.others), self.trial_settings is not None
        held_out = min(HELD_OUT_SHARE * others, MOST_HELD_OUT * len(inputs.classes))
        self._held_out = held_out + len(self.completion.compared) + len(inputs.old_labels)
        stages = len(self.lengths) + (USUAL_TRIALS - 1) * (searching and "rate" not in self.fixed)
        left = progress.left
        left["pass"] = 4 * len(inputs.scored) + 3 * self._held_out
        left["start"] = 2
        if not (self.work_dir / RUN_RECORD).exists():
            left["pass"] += others + len(self.completion.surveyed)
            left["pass"] += searching * (stages + USUAL_BALANCES) * self._held_out
            left["labelling"] = (others + len(inputs.train)) * (searching or others > 0)
            left["start"] += stages
            extra_trials = (stages - len(self.lengths)) * self.lengths[0]
            left["training"] = self.batch * (sum(self.lengths) + extra_trials)

    def _synthesise(self) -> None:
        completion, scarce = self.completion, self.completion.survey["scarce"]
        if scarce and self.trial_settings:
            if not self.journal.has("sheets"):
                self.progress.left["synthesis"] = len(tile_labels(scarce)) * inversion.STEPS
                self.progress.begin(f"synthesising images of {len(scarce)} old classes")
            photos = [image.path for image in (*self.inputs.others[:8], *self.inputs.train)]
            seed = self.checked.randomness.seed
            sheets = Sheets(self.kind, photos, self.journal, self.progress, seed)
            completion.tiles, completion.sheets = sheets.make(scarce)
            self.progress.left["synthesis"] = 0

    def _first_labels(self) -> tuple[Path, Settings]:
        """Return the folder of completed labels, and the labeller's score."""
        if not self.inputs.others:
            self._synthesise()
            return self.completion.complete(FIRST_LABELS, lambda: None), {"score": None}
        labeller = LabellerFinder(self.completion)
        if not self.journal.has(FIRST_LABELS):
            self.progress.left.update(on_main_process(labeller.work))
        self._synthesise()
        trial = self.journal.entry("labeller", labeller.trial)
        if trial["fault"]:
            self.progress.note(f"Note: {trial['fault']}, so the model labels the images itself.")
        usable = bool(trial["score"])
        folder = self.completion.complete(FIRST_LABELS, lambda: labeller if usable else None)
        on_main_process(labeller.store.trim)
        return folder, trial

    def _new_plan(self) -> Plan:
        completed, labeller = self._first_labels()
        if (self.checked.method.get("init") or {}).get("type") == "HostInit":
            self.recipe.settings["method"]["init"]["hosts"] = self.completion.hosts
        trainer = self.trainer
        chosen: Settings = dict(labeller=labeller, self_labelled=False)
        if self.trial_settings is None:
            plan = trainer.plan(trainer.config(completed))
        else:
            finder_score = labeller["score"] or 0.0
            arguments = self.completion, self.evidence, completed, finder_score, self.fixed
            trials = Trials(self.trial_settings, trainer, *arguments)
            rate = self.checked.optim_wrapper.optimizer.lr
            rounds, balance = trials.run(rate, self.lengths, self.batch)
            plan, completed = trainer.conclude(rounds, balance), rounds[-1].completed
            found = dict(lr=rounds[-1].rate, iterations=sum(own.iterations for own in rounds))
            chosen.update(self_labelled=trials.self_labelled, found=found | balance._asdict())
            chosen["overlaps"] = trials.overlaps
        self.journal.entry("chosen", lambda: dict(chosen, labels=completed.name))
        on_main_process(lambda: workdir.record_run(plan))
        return plan

    def _recorded_plan(self) -> Plan:
        cfg = load_config(self.work_dir / workdir.RUN_CONFIG)
        if any(cfg.scenario.get(k) != self.checked.scenario[k] for k in ("origin", "steps")):
            raise InputError(
                f"Cannot resume {self.work_dir}, whose run has another model or other classes. "
                "Choose another --work-dir."
            )
        open_task(cfg.to_dict())
        plan = self.trainer.plan(cfg)
        on_main_process(lambda: workdir.open_run(plan, resume=True, last_step=None))
        return plan

    def train(self) -> None:
        """Train or resume the run, and score it."""
        recorded = on_main_process((self.work_dir / RUN_RECORD).exists)
        plan = self._recorded_plan() if recorded else self._new_plan()
        self.progress.begin("scoring" if self.trial_settings else "training and scoring")
        self.trainer.run(plan)
        on_main_process(self.trainer.discard_rounds)

    def _notes(self, chosen: Settings) -> list[str]:
        notes, labeller = [], chosen.get("labeller", {})
        if labeller.get("fault"):
            notes.append(f"The labeller was not used. {labeller['fault']}.")
        elif labeller.get("score") is not None:
            notes.append(f"The labeller scored {labeller['score']:.1f} on the folder's images.")
        if chosen.get("self_labelled"):
            notes.append(
                "The model itself marked the folder's classes in the further images. An old object "
                "that it wrongly marked there does not show as a loss."
            )
        for name, taken in chosen.get("overlaps", {}).items():
            notes.append(
                f"On synthesised images, {name} competes with {', '.join(taken)}. Its bias was "
                "lowered as far as its own score allows, but check real images of those classes."
            )
        if found := chosen.get("found"):
            shifts = ", ".join(f"{own:g}" for own in np.atleast_1d(found["shift"]))
            shift = f" and a bias shift of {shifts}" * bool(found["shift"])
            notes.append(
                f"It trained for {found['iterations']} iterations at learning rate {found['lr']:g}"
                f", and was fused with the old model at alpha {found['alpha']:g}{shift}."
            )
        return notes

    def judge(self, extended: PretrainedModel) -> Settings:
        """Return the scores and notes of ``extension.json``."""
        chosen = self.journal.entry("chosen", dict)
        # Weak labels give no outlines, so the extended model predicts those of the new objects.
        weak = self.inputs.contents.kind not in FULL_LABELS
        own_finder = partial(model_finder, self.completion, extended) if weak else lambda: None
        name = "labels_from_result" if weak else chosen.get("labels", FIRST_LABELS)
        evidence = self.evidence(self.completion.complete(name, lambda: None, own_finder))
        self.progress.begin("judging the result")
        scores = on_main_process(lambda: measure(self.inputs, evidence, extended))
        return {**scores, "found": chosen.get("found"), "notes": self._notes(chosen)}
