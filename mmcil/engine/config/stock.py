"""Rewrites stock loop, loader, optimiser and hook settings for one stage, or refuses them.

Each function changes its ``settings`` in place.
"""

import os
from collections.abc import Iterator
from typing import Any

import torch
from mmengine.dist import get_rank, get_world_size

from mmcil.compat import old_torch
from mmcil.engine.speed.options import Speed
from mmcil.engine.task.base import Settings
from mmcil.engine.training.checkpoints import ATOMIC_BACKEND
from mmcil.engine.training.sampler import shares
from mmcil.errors import InputError, check_choice, check_count, check_keys

EPOCH_LOOP, ITERATION_LOOP = "StepEpochLoop", "StepIterLoop"
ITERATIONS_PER_CHECKPOINT = 500
MOST_WORKERS = 12


def nested_dicts(value: Any) -> Iterator[Settings]:
    """Yield every dict inside a config value. Each may be changed while it is current."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        for child in value:
            yield from nested_dicts(child)


def as_list(value: Any) -> list[Any]:
    """Return a value that stock configs give as None, one item or several, as a list."""
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]


def _loads_weights(init: Settings) -> bool:
    """Return whether an ``init_cfg`` is ``Pretrained``, given as a class, name or dotted path."""
    kind = init.get("type")
    name = str(getattr(kind, "__name__", kind)).rpartition(".")[2]
    return name in ("Pretrained", "PretrainedInit")


def pretrained_weights(model: Settings) -> list[str]:
    """Return the names of all the weights that a model config would load."""
    parts = nested_dicts(model)
    names = [part.get("checkpoint" if _loads_weights(part) else "pretrained") for part in parts]
    return [name for name in names if isinstance(name, str)]


def clear_pretrained(model: Settings) -> None:
    """Make a model config load no weights."""
    for part in nested_dicts(model):
        if part.get("pretrained"):
            part["pretrained"] = None
        if any(map(_loads_weights, as_list(part.get("init_cfg")))):
            del part["init_cfg"]


def _refuse(section: Settings, parent: str, reasons: dict[str, str]) -> None:
    for key, reason in reasons.items():
        if section.get(key) is not None:
            raise InputError(f"{parent}.{key} is not supported: {reason}. Remove it.")


def _choose_workers(loader: Settings) -> None:
    on_gpu = torch.cuda.is_available()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = (cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    # On a CPU, workers would only take cores from the network.
    loader.setdefault("num_workers", min(MOST_WORKERS, share) if on_gpu else 0)
    loader.setdefault("pin_memory", on_gpu)
    # Training uses a single endless iterator, and evaluation workers should not linger.
    loader.pop("persistent_workers", None)


def check_batch(settings: Settings) -> None:
    """Refuse a total batch that cannot be split into equal passes."""
    total = settings["train_dataloader"].get("batch_size")
    passes = settings["optim_wrapper"].get("accumulative_counts", 1)
    check_count("train_dataloader.batch_size", total)
    check_count("optim_wrapper.accumulative_counts", passes)
    if total % passes:
        raise InputError(
            f"train_dataloader.batch_size={total} is the total batch, and does not divide by "
            f"optim_wrapper.accumulative_counts={passes}. Change one of the two."
        )


def set_train_loader(settings: Settings) -> None:
    """Divide the total batch over the processes, and fix the sample order."""
    loader = settings["train_dataloader"]
    fixed_order = "mmcil fixes the batches, so that they are the same on any hardware"
    by_shape = loader.get("batch_sampler") == {"type": "AspectRatioBatchSampler"}
    if by_shape:
        del loader["batch_sampler"]
    unsupported = ("batch_sampler", "num_batch_per_epoch", "worker_init_fn")
    _refuse(loader, "train_dataloader", dict.fromkeys(unsupported, fixed_order))
    check_choice("train_dataloader.drop_last", loader.get("drop_last", True), (True,))
    sampler = loader.get("sampler") or {}
    check_keys(sampler, ("type", "shuffle", "seed", "repeats"), "train_dataloader.sampler")
    sampler_type = sampler.get("type", "DefaultSampler")
    stock_samplers = ("DefaultSampler", "InfiniteSampler")
    check_choice("train_dataloader.sampler.type", sampler_type, stock_samplers)

    check_batch(settings)
    total, passes = loader["batch_size"], settings["optim_wrapper"].get("accumulative_counts", 1)
    loader.update(
        batch_size=shares(total, get_world_size(), passes)[0],
        sampler=dict(type="StepSampler", total_batch=total, shuffle=sampler.get("shuffle", True)),
        worker_init_fn=dict(type="outlive_stop_signals"),
    )
    loader["sampler"] |= {k: sampler[k] for k in ("seed", "repeats") if sampler.get(k) is not None}
    if passes > 1:
        loader["sampler"]["passes"] = passes
    if by_shape:
        loader["sampler"]["by_shape"] = True
    _choose_workers(loader)


def set_evaluation_loader(loader: Settings) -> None:
    """Give each image to exactly one process."""
    loader["sampler"] = dict(type="DefaultSampler", shuffle=False, round_up=False)
    if loader.pop("drop_last", False):
        raise InputError("val_dataloader.drop_last would leave images unscored. Remove it.")
    _choose_workers(loader)


def set_loop(settings: Settings) -> None:
    """Swap in the resumable loop, and match logs and checkpoints to its unit."""
    loop = settings["train_cfg"]
    loop_type = loop.pop("type", None)
    check_choice("train_cfg.type", loop_type, (None, "EpochBasedTrainLoop", "IterBasedTrainLoop"))
    by_epoch = loop.pop("by_epoch", "max_iters" not in loop)
    by_epoch = by_epoch if loop_type is None else loop_type == "EpochBasedTrainLoop"
    length = "max_epochs" if by_epoch else "max_iters"
    if not by_epoch:
        loop.pop("max_epochs", None)  # Inherited from a shipped schedule.
    check_keys(loop, (length, "val_begin", "val_interval", "dynamic_intervals"), "train_cfg")
    check_count(f"train_cfg.{length}", loop.get(length))
    loop["type"] = EPOCH_LOOP if by_epoch else ITERATION_LOOP

    hooks = settings.setdefault("default_hooks", {})
    if hooks.setdefault("runtime_info", dict(type="LossRecordHook")) != {"type": "LossRecordHook"}:
        raise InputError("default_hooks.runtime_info is set by mmcil. Remove it.")
    if hooks.get("logger"):
        hooks["logger"].setdefault("log_metric_by_epoch", by_epoch)
    settings.setdefault("log_processor", {}).setdefault("by_epoch", by_epoch)
    checkpoint = hooks.setdefault("checkpoint", {})
    _set_checkpoints(checkpoint, by_epoch)
    if not checkpoint.get("save_best") and not {"val_interval", "val_begin"} & loop.keys():
        # The finished step is scored anyway.
        loop["val_begin"] = loop[length] + 1


def _set_checkpoints(hook: Settings | None, by_epoch: bool) -> None:
    parent = "default_hooks.checkpoint"
    if hook is None:
        raise InputError(f"{parent} is needed to resume. For fewer files, raise its interval.")
    elsewhere = "checkpoints stay in the step's folder, where --resume looks for them"
    keys = ("out_dir", "filename_tmpl", "backend_args", "file_client_args")
    _refuse(hook, parent, dict.fromkeys(keys, elsewhere))
    for key in ("save_optimizer", "save_param_scheduler"):
        check_choice(f"{parent}.{key}", hook.get(key, True), (True,))
    check_choice(f"{parent}.type", hook.setdefault("type", "CheckpointHook"), ("CheckpointHook",))
    if hook.setdefault("max_keep_ckpts", 2) == 1:
        raise InputError(
            f"{parent}.max_keep_ckpts=1 deletes the only checkpoint before writing the next. "
            "Set it to 2 or more."
        )
    hook.setdefault("by_epoch", by_epoch)
    hook.setdefault("interval", 1 if hook["by_epoch"] else ITERATIONS_PER_CHECKPOINT)
    hook.setdefault("save_last", False)  # final.pth follows at once.
    if hook.get("save_best"):
        for metric in as_list(hook["save_best"]):
            if "/" not in metric:
                names = ("all", "old", "new", "hm", "avg", "mIoU", "mAP", "auto")
                check_choice(f"{parent}.save_best", metric, names)
        hook.setdefault("rule", "greater")
    hook["backend_args"] = dict(ATOMIC_BACKEND)


def scale_rate(settings: Settings, auto_scale_lr: Settings) -> None:
    """Make the learning rate proportional to the total batch, as a stock Runner would."""
    check_count("auto_scale_lr.base_batch_size", base := auto_scale_lr.get("base_batch_size"))
    check_batch(settings)
    batch = settings["train_dataloader"]["batch_size"]
    settings["optim_wrapper"]["optimizer"]["lr"] *= batch / base


def set_optimizer(settings: Settings, speed: Speed) -> None:
    """Swap in the step's optimiser wrapper, fused where torch has such a kernel."""
    wrapper = settings["optim_wrapper"]
    if wrapper.get("type", "OptimWrapper") != "OptimWrapper":
        raise InputError(
            f"optim_wrapper.type is {wrapper['type']!r}, but only OptimWrapper and "
            "AmpOptimWrapper are supported. Use one of those."
        )
    wrapper.update(type="StepOptimWrapper", loss_scaling=speed.precision == "fp16")
    optimizer = wrapper.get("optimizer") or {}
    fusable = old_torch.MODERN and optimizer.get("type") in ("SGD", "Adam", "AdamW")
    # With dampening, momentum that starts at zero under fp16 would change the first update.
    if speed.fused_optimizer and fusable and not {"foreach", "dampening"} & optimizer.keys():
        optimizer.setdefault("fused", True)


def set_processes(settings: Settings) -> None:
    """Synchronise normalisation on GPUs, and make stock wrapping work on CPUs."""
    if get_world_size() == 1:
        return
    settings["launcher"] = "pytorch"  # Any launcher will do: the process group exists already.
    if torch.cuda.is_available():
        settings.setdefault("sync_bn", "torch")
        return
    # SyncBN needs GPUs, and Runner.wrap_model passes a device id unless told otherwise.
    settings["sync_bn"] = None
    for part in nested_dicts(settings["model"]):
        if part.get("type") == "SyncBN":
            part["type"] = "BN"
    settings["model_wrapper_cfg"] = {
        "type": "MMDistributedDataParallel",
        "broadcast_buffers": False,
        "find_unused_parameters": settings.get("find_unused_parameters", False),
        **(settings.get("model_wrapper_cfg") or {}),
        "device_ids": None,
    }


def batch_shares(settings: Settings) -> list[int]:
    """Return each process's images per update in a resolved stage."""
    sampler = settings["train_dataloader"]["sampler"]
    return shares(sampler["total_batch"], get_world_size(), sampler.get("passes", 1))


def with_own_share(settings: Settings) -> Settings:
    """Return a stage's config with this process's batch size in place of rank 0's."""
    if "total_batch" not in (settings.get("train_dataloader") or {}).get("sampler", {}):
        return settings
    loader = {**settings["train_dataloader"], "batch_size": batch_shares(settings)[get_rank()]}
    return {**settings, "train_dataloader": loader}


def batch_sizes(settings: Settings) -> dict[str, int]:
    """Return the total batch of a resolved stage, and the smallest batch that BatchNorm sees."""
    sampler, own = settings["train_dataloader"]["sampler"], batch_shares(settings)
    synchronised = (
        settings.get("sync_bn")
        or settings["model"].get("normalisation") == "renorm"
        or any(part.get("type") == "SyncBN" for part in nested_dicts(settings["model"]))
    )
    seen = sampler["total_batch"] if synchronised else min(own)
    return {
        "processes": len(own),
        "effective_batch": sampler["total_batch"],
        "norm_batch": seen // sampler.get("passes", 1),
    }
