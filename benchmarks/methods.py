"""Times the methods beyond MiB against their plain forms.

python benchmarks/methods.py mma|wilson|strict|imprint|unlabeled [--data-root VOC2012] [--batch N]
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from iteration import measure
from losses import DEVICE, fastest

import mmcil.seg  # isort: skip
from mmengine import Config
from mmseg.datasets import PascalVOCDataset
from mmseg.registry import DATASETS, HOOKS, MODELS

from mmcil.engine.config.resolve import Resolver
from mmcil.functional import resized
from mmcil.labels import UNLABELLED
from mmcil.seg.methods.losses import pixel_losses
from mmcil.seg.methods.zero_label.labellers import ConsistentPseudoLabeller

SPEED_OFF = {
    "precision": "fp32",
    **dict.fromkeys(
        (
            "channels_last",
            "fold_teacher",
            "share_frozen_layers",
            "fused_optimizer",
            "cpu_convolutions",
            "keep_freed_memory",
            "compile_losses",
            "compile_network",
        ),
        False,
    ),
}
# Config, options of both forms, and further options of the plain one.
ITERATIONS = {
    "mma": ("mma/voc07_15-5", {"later_steps.optim_wrapper.optimizer.lr": 0}, {}),
    "wilson": ("wilson/voc_15-5", {"method.hooks.warm_up.epochs": 0}, {}),
    "strict": (
        "strict/voc_zerolabel",
        {"scenario.cycles": 1, "later_steps.optim_wrapper.optimizer.lr": 0},
        {"method.classifier.fold": False, "method.labeller.type": "SeparateViews"},
    ),
}


@MODELS.register_module(force=True)
class SeparateViews(ConsistentPseudoLabeller):
    def views(self, model, images):
        found = []
        for scale in (1, *self.scales):
            view = resized(images, [round(side * scale) for side in images.shape[2:]])
            for axes in ((), (3,)):
                found.append(model.teacher_outputs(view.flip(axes)).logits.flip(axes))
        return [resized(maps[:, self.seen_classes :], found[0].shape[2:]) for maps in found]


def compare_iterations(name, batch):
    """Each form runs in its own process, on generated images."""
    config, shared, plain_only = ITERATIONS[name]
    with tempfile.TemporaryDirectory() as scratch:
        if name == "strict":
            names = PascalVOCDataset.METAINFO["classes"]
            rows = [f"{n} {' '.join(map(str, torch.randn(600).tolist()))}" for n in names]
            shared = {**shared, "embeddings": f"{scratch}/vectors.txt"}
            Path(shared["embeddings"]).write_text("\n".join(rows))
        plain, ours = (
            next(
                iter(
                    measure(
                        __file__, name, "--batch", batch, "--once", json.dumps([config, options])
                    )
                )
            )
            for options in ({**shared, **plain_only, "speed": SPEED_OFF}, shared)
        )
    print(f"{config}, batch {batch}: {plain:.2f} s / {ours:.2f} s = {plain / ours:.2f}x")


def compare_imprinting(data_root):
    """Five classes of five shots, on DeepLabv3 ResNet-101: all the hook's work against none."""
    cfg = mmcil.load_config("wi/voc_fewshot_ss", {"scenario.shots": 5}, data_root=data_root)
    settings = Config(Resolver(cfg, Path("unused")).stages(1)[0].settings)
    model, data = (
        MODELS.build(settings.model).to(DEVICE).eval(),
        DATASETS.build(settings.test_dataloader.dataset),
    )
    model.raw_outputs = True
    items = [data[index] for index in range(len(data))]
    data._loaded.clear()  # Imprinting pays for decoding.
    images = [model.data_preprocessor({"inputs": [item["inputs"]]})["inputs"] for item in items]

    def imprint():
        hook = HOOKS.build(dict(type="ImprintHook", old_classes=16))
        for index in range(len(data)):
            hook.visit(
                model, *model.test_step({key: [value] for key, value in data[index].items()})
            )
        hook.finish(model)

    with torch.no_grad():
        bare, ours = fastest(
            [lambda: [model.outputs(image).logits.sum() for image in images], imprint], 1
        )
    print(f"{len(data)} shots: {ours:.2f} s / {bare:.2f} s = {ours / bare:.2f}x the bare passes")


def plain_unlabeled_loss(logits, labels):
    log_q = F.interpolate(logits, labels.shape[1:], mode="bilinear").log_softmax(1)
    total = 0
    for own, target in zip(log_q, labels, strict=True):
        marked = target != UNLABELLED
        allowed = torch.cat([target.new_zeros(1), target[marked]]).unique()
        total += F.nll_loss(own[None], target[None], ignore_index=UNLABELLED)
        total -= own[allowed].logsumexp(0)[~marked].mean()
    return total / len(labels)


def compare_unlabeled_loss(batch, classes, size=512, stride=16):
    logits = (
        3 * torch.randn(batch, classes, size // stride, size // stride, device=DEVICE)
    ).requires_grad_()
    labels = torch.full((batch, size, size), UNLABELLED, device=DEVICE)
    for own in labels:  # VOC has about three clicks per image.
        own[tuple(torch.randint(size, (2, 3)))] = torch.randint(1, classes, (3,), device=DEVICE)
    losses = [
        MODELS.build(dict(type=name)) for name in ("PartialCrossEntropyLoss", "UnlabeledLoss")
    ]
    forms = (
        plain_unlabeled_loss,
        lambda *inputs: sum(pixel_losses(losses, *inputs, None, ignore_index=255)),
    )
    torch.testing.assert_close(*(form(logits, labels) for form in forms))
    plain, ours = fastest(
        [lambda f=f: torch.autograd.grad(f(logits, labels), logits) for f in forms]
    )
    print(
        f"{batch} x {size}, {classes} classes: {plain:.3f} s / {ours:.3f} s = {plain / ours:.1f}x"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=[*ITERATIONS, "imprint", "unlabeled"])
    parser.add_argument("--data-root", help="VOC2012, for imprint")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--once", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once:
        config, options = given.once
        print(json.dumps(mmcil.benchmark(config, batch=given.batch, iterations=2, options=options)))
    elif given.what == "imprint":
        compare_imprinting(given.data_root)
    elif given.what == "unlabeled":
        for count in (21, 151):
            compare_unlabeled_loss(given.batch, count)
        compare_unlabeled_loss(given.batch + 1, 81, size=320, stride=8)
    else:
        compare_iterations(given.what, given.batch)
