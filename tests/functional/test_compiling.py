"""Compiled code must prove itself. These tests trace it, but leave generating kernels to a GPU."""

import copy
import math
import time
from functools import partial

import pytest
import torch
from mmseg.models import ResNet
from support import QUICK, as_arguments, run_python
from torch import nn

from mmcil.compat import old_torch
from mmcil.engine.speed.block_compiler import BlockCompiler, blocks_of
from mmcil.functional import compiling, cross_entropy, pixel_sums
from mmcil.functional.pixels import driver, upsampling

pytestmark = pytest.mark.skipif(not old_torch.MODERN, reason="older releases compile nothing")


@pytest.fixture
def graphs(monkeypatch):
    """Return the list of all graphs that are compiled."""
    found, real_compile = [], torch.compile

    def backend(graph, inputs):
        found.append(graph)
        return graph

    def traced(function, options=None, **keys):
        return real_compile(function, backend=backend, **keys)

    monkeypatch.setattr(torch, "compile", traced)
    monkeypatch.setattr(compiling, "TIMING_NOISE", math.inf)
    yield found
    torch.compiler.reset()
    driver.loss_compiler.cache_clear()


def slowly(x):
    time.sleep(0.02)
    return x + 1, x


@pytest.mark.parametrize(
    ("compiled", "line"),
    [(lambda x: (x + 1.01, x), "off by"), (lambda x: 1 / 0, "ZeroDivision"), (slowly, "slower")],
)
def test_what_is_wrong_or_slow_is_dropped_with_one_line(compiled, line, monkeypatch, caplog):
    def plain(x):
        return x + 1, x

    monkeypatch.setattr(torch, "compile", lambda *_, **__: compiled)
    compiler = compiling.Compiler("it", most_shapes=4)
    for size in (2, 2, 3):
        assert compiler(plain, torch.ones(size))[0].tolist() == [2] * size
    assert [line in text for text in caplog.messages] == [True]
    assert not any(compiler.verdicts.values())


def test_varying_sizes_compile_a_bounded_number_of_graphs(graphs):
    for side in range(20, 30):
        logits, target = torch.randn(2, 3, 5, 5), torch.randint(3, (2, side, side))
        ours, plain = (pixel_sums([cross_entropy], logits, target, compiled=c) for c in (1, 0))
        torch.testing.assert_close(ours, plain)
    assert len(graphs) == driver.MOST_COMPILED_SHAPES


@pytest.mark.parametrize(
    ("size", "stride"), [((1024, 1024), 8), ((1024, 2048), 4), ((512, 512), 16)]
)
def test_a_gpus_strips_have_one_shape(size, stride):
    maps = torch.empty(size[0] // stride, 8, 19, size[1] // stride, device="meta")
    tiles = upsampling.tiles(maps, *map(upsampling.Resize, size), False, 32)
    assert (
        len({(t.source(maps).shape, t.rows.weights.shape, t.columns.weights.shape) for t in tiles})
        == 1
    )


def test_a_gpus_strips_upsample_as_torch_does():
    spans = partial(upsampling._spans, 23, upsampling.Resize(181), 50, False, dtype=torch.float64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "to", lambda self, _: self)  # So that the weights stay here.
        strips = spans(torch.device("xpu"))
    source = torch.randn(23, dtype=torch.float64)
    expected = nn.functional.interpolate(source[None, None], 181, mode="linear")[0, 0]
    torch.testing.assert_close(torch.cat([s.weights @ source[s.source] for s in strips]), expected)


def small_resnet():
    return ResNet(
        18,
        stem_channels=4,
        base_channels=4,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(1,),
    )


def test_compiled_blocks_train_as_plain_ones_and_other_sizes_add_no_graph(graphs):
    plain = small_resnet()
    compiler = BlockCompiler(ours := copy.deepcopy(plain), "it")
    for side in (32, 32, 40, 48):
        images = torch.randn(2, 3, side, side)
        for network in (plain, ours):
            network(images)[0].square().mean().backward()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    torch.testing.assert_close(*([x.grad for x in net.parameters()] for net in (ours, plain)))
    assert list(compiler.verdicts.values()) == [True] * len(blocks_of(ours)) == [True] * 4
    assert 0 < len(graphs) <= 4


def test_blocks_with_syncbn_are_left_alone(graphs, caplog):
    BlockCompiler(network := small_resnet(), "it")
    nn.SyncBatchNorm.convert_sync_batchnorm(network)(torch.randn(2, 3, 32, 32))
    assert not graphs and ["SyncBN" in text for text in caplog.messages] == [True]


def test_training_goes_on_without_a_c_compiler(tmp_path, monkeypatch):
    for name in ("CC", "CXX"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    options = {**QUICK, "speed": dict(compile_losses=True, compile_network=True)}
    train = ["train", "mib/shapes", "--work-dir", tmp_path, "--last-step=0"]
    done = run_python("-m", "mmcil", *train, *as_arguments(options))
    assert done.returncode == 0, done.stderr
    log = next(tmp_path.glob("step_0/*/*.log")).read_text()
    assert log.count("without torch.compile") == done.stdout.count("without torch.compile") == 2
