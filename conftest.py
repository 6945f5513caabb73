import gc
import os

os.environ["OMP_NUM_THREADS"] = "1"  # Tests run side by side, and bit-exactness needs one count.
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
os.environ["HF_HUB_OFFLINE"] = "1"
if not os.environ.get("MMCIL_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Many tests compare bits, which a GPU does not repeat.

import pytest
import torch
from hypothesis import settings
from support import QUICK, SHARED, VOC_SAMPLE, write_voc

import mmcil
import mmcil.det
import mmcil.seg
from mmcil.engine.config.resolve import open_task

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
gc.freeze()  # Each Runner ends with a collection, which need not walk the imported libraries.


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MMCIL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def seeded_and_scoped(request):
    torch.manual_seed(0)
    open_task({"default_scope": "mmdet" if request.path.parent.name == "det" else "mmseg"})


@pytest.fixture(scope="session")
def shared():
    if not VOC_SAMPLE.is_dir():
        pytest.skip("needs the reference material beside the checkout")
    return SHARED


@pytest.fixture
def voc(tmp_path):
    return write_voc(tmp_path / "VOC2012")


@pytest.fixture(scope="session")
def quick_run(tmp_path_factory, private_cache):
    """A finished MiB run on a few shapes. Tests must not change it."""
    folder = tmp_path_factory.mktemp("quick_run")
    assert mmcil.train("mib/shapes", folder, options=QUICK)["steps"][1]["metrics"]["all"] > 20
    return folder
