import pytest
from stock_shapes import NEW, OLD, train_stock, write_folder

from mmcil.data.shapes import SHAPES


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extend")
    write_folder(folder / "new", ["background", *NEW], [0, 0, 0, 0, 0, 1, 2], shows=(5, 6))
    write_folder(folder / "val", ["background", *SHAPES], range(7), "val", 20)
    return folder


@pytest.fixture(scope="session")
def stock(root):
    return train_stock(root / "stock", ["background", *OLD], [0, 1, 2, 3, 4, 0, 0])
