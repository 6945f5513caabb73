import numpy as np
import pytest
import torch
from mmdet.models.task_modules import MaxIoUAssigner
from mmengine.structures import InstanceData

from mmcil.data.formats.run_lengths import encode
from mmcil.det import crowded


@pytest.mark.parametrize("count", [0, 1, 40])
def test_chunks_assign_as_the_whole_does(count, monkeypatch):
    def boxes(number):
        corners = 60 * torch.rand(number, 2)
        return torch.cat([corners, corners + 10 + 10 * torch.rand(number, 2)], 1)

    torch.manual_seed(0)
    monkeypatch.setattr(crowded, "MOST_PAIRS", 7 * 500)
    anchors = InstanceData(priors=boxes(500))
    objects = InstanceData(bboxes=boxes(count), labels=torch.arange(count))
    for low_quality in (False, True):
        stock = MaxIoUAssigner(0.7, 0.3, 0.3, match_low_quality=low_quality)
        whole, chunked = (
            x.assign(anchors, objects) for x in (stock, crowded.ChunkedAssigner(stock))
        )
        assert torch.equal(whole.gt_inds.sign(), chunked.gt_inds.sign())
        assert torch.equal(
            chunked.labels[chunked.gt_inds > 0] + 1, chunked.gt_inds[chunked.gt_inds > 0]
        )
        assert low_quality or torch.equal(whole.gt_inds, chunked.gt_inds)


def test_many_masks_load_as_polygons_of_the_same_pixels(monkeypatch):
    pixels = np.zeros((32, 48), np.uint8)
    pixels[3:9, 4:20] = pixels[9:15, 4:8] = pixels[20:30, 40:] = 1
    masks = [encode(pixels), [[1, 1, 9, 1, 9, 9]]]
    objects = [dict(bbox=[1, 1, 9, 9], bbox_label=0, ignore_flag=0, mask=mask) for mask in masks]
    load = crowded.LoadCrowdedAnnotations(with_mask=True)
    bitmaps = load(dict(instances=objects, ori_shape=(32, 48)))["gt_masks"]
    monkeypatch.setattr(crowded, "MOST_BITMAP_BYTES", 100)
    polygons = load(dict(instances=objects, ori_shape=(32, 48)))["gt_masks"]
    assert type(polygons).__name__ == "PolygonMasks" != type(bitmaps).__name__
    assert np.array_equal(polygons.to_ndarray(), bitmaps.to_ndarray())
