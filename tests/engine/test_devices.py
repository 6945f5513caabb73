"""Each method's iteration on devices that hold no values, to find tensors left on the CPU.

torch runs no backward pass on fake CUDA tensors without a driver. So the forward pass runs on
those, and the whole iteration on the meta device.
"""

import copy
from contextlib import nullcontext, suppress

import pytest
import torch
from mmengine.structures import BaseDataElement
from support import Crash, Probe, on_tiny_model, step_of, write_voc, write_voc07
from torch._subclasses import fake_tensor

import mmcil
from mmcil.compat import old_torch
from mmcil.functional.pixels import upsampling

pytestmark = pytest.mark.skipif(not old_torch.MODERN, reason="needs today's fake tensors")

CLASS_INCREMENTAL = [
    "mib",
    "ft",
    "lwf",
    "ilt",
    "lwf_mc",
    "plop",
    "dkd",
    "wilson",
    "cam",
    "ss",
    "seam",
    "eps",
]
WITHOUT_READING = [
    *(f"{method}/voc_15-5" for method in CLASS_INCREMENTAL),
    *(f"{method}/voc_fewshot_ss" for method in ("pifs", "rt", "spn")),
    *(f"{method}/voc_points" for method in ("unlabeled_loss", "pce", "pce_bkg", "image_level")),
    *(f"{method}/voc_zerolabel" for method in ("strict", "spnet")),
]
# These read values, and so stop at the first such place.
READING = [
    "dwi/voc_fewshot_ss",
    "zs3/voc_zerolabel",
    "cagnet/voc_zerolabel",
    "pdml/voc_points",
    *(f"{method}/voc07_15-5" for method in ("mma", "ilod", "faster_ilod")),
]
NEEDS_VALUES = (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException)


def moved(value, device):
    if isinstance(value, BaseDataElement):
        return value.new(**{key: moved(own, device) for key, own in value.items()})
    if isinstance(value, list):
        return [moved(own, device) for own in value]
    return value.to(device) if isinstance(value, torch.Tensor) else value


def iterate(model, batch, device, patch):
    mode = fake_tensor.FakeTensorMode(allow_non_fake_inputs=True) if device == "cuda" else None
    real_spans = upsampling._spans.__wrapped__

    def spans(*arguments):  # Their weights are computed on the host.
        with fake_tensor.unset_fake_temporarily():
            found = real_spans(*arguments[:4], torch.device("cpu"), arguments[5])
        return [span._replace(weights=span.weights.to(device)) for span in found]

    patch.setattr(upsampling, "_spans", spans)
    # This has kernels for the CPU and CUDA, but no fake one.
    patch.setattr(
        torch, "batch_norm_update_stats", lambda x, *_: torch.var_mean(x, (0, 2, 3))[::-1]
    )
    patch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
    with mode or nullcontext():
        for network in (model, *model._teacher):
            network.to(device)
        losses = model.loss(batch["inputs"].to(device), moved(batch["data_samples"], device))
        total = model.parse_losses(losses)[0]
        assert total.device.type == device
        if device == "meta":
            total.backward()
            torch.optim.SGD(model.parameters(), 0.1, momentum=0.9).step()


def test_a_tensor_on_the_cpu_would_be_found(monkeypatch):
    model = torch.nn.Linear(2, 2)
    model._teacher, model.loss = [], lambda inputs, _: model(inputs) + torch.ones(2)
    with pytest.raises(RuntimeError, match=r"two (different )?devices"):
        iterate(model, dict(inputs=torch.ones(2), data_samples=[]), "cuda", monkeypatch)


@pytest.mark.parametrize("name", [*WITHOUT_READING, *READING])
def test_no_tensor_is_left_on_the_cpu(name, tmp_path, monkeypatch):
    cfg, stages = on_tiny_model(name), []

    def watch(runner, batch):
        if runner.iter == 0:
            batch = runner.model.data_preprocessor(copy.deepcopy(batch), True)
            if runner.model._teacher_source.get("checkpoint"):
                runner.model.loaded_teacher(batch["inputs"])
            for device in ("cuda", "meta"):
                try:
                    with monkeypatch.context() as patch:
                        iterate(copy.deepcopy(runner.model), batch, device, patch)
                except NEEDS_VALUES:
                    assert name in READING
                    break
            stages.append(step_of(runner))
            if step_of(runner):
                raise Crash

    monkeypatch.setattr(Probe, "calls", {"before_train_iter": watch})
    root = (write_voc07 if cfg.default_scope == "mmdet" else write_voc)(tmp_path / "data")
    options = {"custom_hooks": [dict(type="Probe")], "speed.precision": "fp32"}
    cfg.method.get("hooks", {}).pop("pictures", None)
    with suppress(Crash):
        mmcil.train(cfg, tmp_path / "run", data_root=root, options=options, smoke=True)
    assert stages
