import runpy
from functools import partial

import pytest
import reference
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from mmcil import functional
from mmcil.compat import old_torch
from mmcil.functional import Resize, mib_loss, pixel_sums, upsampled_argmax
from mmcil.functional.pixels import upsampling

TERMS = [
    "cross_entropy",
    "unbiased_cross_entropy",
    "distillation",
    "unbiased_distillation",
    "binary_cross_entropy",
    "binary_distillation",
]


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def term(name, old):
    found = getattr(functional, name)
    return partial(found, old_classes=old) if name == "unbiased_cross_entropy" else found


def example(classes=7, old=4, source=(5, 6), size=(67, 45), batch=2, scale=3.0):
    logits = (scale * torch.randn(batch, classes, *source)).requires_grad_()
    target = torch.randint(classes + 2, (batch, *size))
    target[target == classes], target[target == classes + 1] = 254, 255
    return logits, scale * torch.randn(batch, old, *source), target


def check(name, logits, teacher, target, align_corners=False):
    terms = [term(name, teacher.shape[1])]
    ours = pixel_sums(terms, logits, target, teacher, align_corners=align_corners)[0]
    full = (reference.upsample(x, target.shape[1:], align_corners) for x in (logits, teacher))
    theirs = getattr(reference, name)(*full, target).mean()
    reference.assert_same_loss(ours / target.numel(), theirs, logits)


@pytest.mark.parametrize("name", TERMS)
@given(
    old=st.integers(2, 6),
    new=st.integers(1, 4),
    source=st.tuples(st.integers(1, 9), st.integers(1, 9)),
    size=st.tuples(st.integers(3, 80), st.integers(3, 90)),
    batch=st.integers(1, 3),
    align_corners=st.booleans(),
)
def test_term_matches_float64(name, old, new, source, size, batch, align_corners):
    torch.manual_seed(old + size[0])
    check(name, *example(old + new, old, source, size, batch), align_corners)


@pytest.mark.parametrize("name", TERMS)
def test_term_is_exact_at_extreme_logits(name):
    logits, teacher, target = example()
    check(name, (100 * logits.detach().sign()).requires_grad_(), 100 * teacher.sign(), target)


@pytest.mark.parametrize("name", TERMS)
def test_term_is_exact_at_the_edge_of_the_fast_path(name):
    logits, teacher, target = example()
    check(name, (69 * logits.detach().sign()).requires_grad_(), 69 * teacher.sign(), target)


@pytest.mark.parametrize("name", TERMS)
def test_strips_tile_images_rows_and_columns(name, monkeypatch):
    monkeypatch.setattr(upsampling, "CPU_STRIP_VALUES", 1000)
    monkeypatch.setattr(upsampling, "MAX_STRIP_SIDE", 16)
    check(name, *example(batch=3))


def test_terms_in_one_pass_do_not_disturb_each_other():
    logits, teacher, target = example()
    terms = [term(name, 4) for name in TERMS]
    together = pixel_sums(terms, logits, target.byte(), teacher)
    for alone, joint in zip(terms, together, strict=True):
        reference.assert_same_loss(joint, pixel_sums([alone], logits, target, teacher)[0], logits)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    monkeypatch.setattr(upsampling, "CPU_STRIP_VALUES", 3000)
    logits, teacher, target = example()
    outcomes = []
    for threads in (3, 1):
        torch.set_num_threads(threads)
        sums = pixel_sums([term(name, 4) for name in TERMS], logits, target, teacher)
        outcomes.append((sums, torch.autograd.grad(sums.sum(), logits)))
        assert torch.get_num_threads() == threads
    torch.testing.assert_close(*outcomes, rtol=0, atol=0)


def test_any_pixel_loss_can_be_differentiated_in_strips(two_threads):
    logits, _, target = example()

    def entropy(z):
        return -(z.softmax(1) * z.log_softmax(1)).sum(1)

    ours = pixel_sums([lambda strip: functional.differentiate(strip, entropy)], logits, target)[0]
    reference.assert_same_loss(ours, entropy(reference.upsample(logits, (67, 45))).sum(), logits)


def test_mib_loss_normalisers():
    logits, teacher, target = example()
    full = [reference.upsample(x, (67, 45)) for x in (logits, teacher)]
    ce, kd = mib_loss(logits, teacher, target)
    reference.assert_same_loss(ce, reference.unbiased_cross_entropy(*full, target).mean(), logits)
    reference.assert_same_loss(
        kd, reference.unbiased_distillation(*full, target).mean() / 4, logits
    )


def test_fully_ignored_images_are_still_distilled():
    logits, teacher, target = example()
    ce, kd = mib_loss(logits, teacher, torch.full_like(target, 255))
    assert ce == 0
    assert not torch.autograd.grad(ce, logits)[0].any()
    assert kd == mib_loss(logits, teacher, target)[1]


@pytest.mark.parametrize(
    "shape", [(21, 16, (32, 32), (512, 512)), (151, 101, (9, 7), (131, 99)), (5, 4, (8, 8), (8, 8))]
)
def test_mib_loss_matches_the_plain_recipe(shared, shape):
    pytest.importorskip("timm")
    plain = runpy.run_path(str(shared / "baseline/plain_mib.py"))["mib_loss"]
    logits, teacher, target = example(*shape)
    target[target == 254] = 0
    pairs = zip(mib_loss(logits, teacher, target), plain(logits, teacher, target), strict=True)
    for ours, theirs in pairs:
        reference.assert_same_loss(ours, theirs, logits)


def test_losses_stay_in_float32_under_autocast():
    logits, teacher, target = example()
    low = logits.detach().bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        ce, kd = mib_loss(low, teacher, target)
    assert (ce, kd) == mib_loss(low.float(), teacher, target)
    (ce + kd).backward()
    assert low.grad.dtype == torch.bfloat16


def test_full_size_logits_never_exist():
    largest = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            largest.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    logits, teacher, target = example(21, 16, (32, 32), (512, 512))
    with Sizes():
        sum(mib_loss(logits, teacher, target)).backward()
    assert 0 < max(largest) < 21 * target.numel() / 10


def test_nothing_is_made_on_the_wrong_device_or_read_by_the_host():
    logits, teacher, target = (x.detach().to("meta") for x in example())
    sums = pixel_sums([term(n, 4) for n in TERMS], logits.requires_grad_(), target, teacher)
    sums.sum().backward()
    assert sums.is_meta
    assert logits.grad.is_meta


@pytest.mark.skipif(not old_torch.MODERN, reason="older releases compile nothing by default")
def test_strip_code_traces_as_one_graph(monkeypatch):
    whole = torch.compile(functional.pixels.driver.run_strip, backend="aot_eager", fullgraph=True)
    monkeypatch.setattr(
        functional.pixels.driver, "loss_compiler", lambda: lambda _, *args: whole(*args)
    )
    monkeypatch.setattr(functional.pixels.driver, "SAFE_BITS", 0)  # The form that a GPU runs.
    logits, teacher, target = example(size=(24, 45))
    terms = [term(name, 4) for name in TERMS]
    compiled, eager = (
        pixel_sums(terms, logits, target, teacher, compiled=c) for c in (True, False)
    )
    reference.assert_same_loss(compiled.sum(), eager.sum(), logits)


def test_mismatched_shapes_are_named():
    logits, teacher, target = example()
    with pytest.raises(ValueError, match="Teacher logits"):
        mib_loss(logits, teacher[:, :, 1:], target)
    with pytest.raises(ValueError, match=r"\(B, H, W\) labels"):
        mib_loss(logits, teacher, target[:, None])


@given(st.integers(8, 70), st.integers(0, 5), st.integers(5, 90), st.booleans())
def test_argmax_equals_resize_crop_resize(size, padding, final, align_corners):
    logits = torch.randn(2, 5, 4, 6, dtype=torch.float64)
    options = dict(mode="bilinear", align_corners=align_corners)
    unpadded = F.interpolate(logits, (size, size + 3), **options)[:, :, : size - padding, padding:]
    expected = F.interpolate(unpadded, (final, 41), **options).argmax(1)
    rows, columns = Resize(size, 0, size - padding, final), Resize(size + 3, padding, None, 41)
    assert torch.equal(upsampled_argmax(logits, rows, columns, align_corners), expected)
