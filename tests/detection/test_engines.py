import numpy as np
import pytest
import torch
from affine import Affine

from landslip.detection import torch_engine
from landslip.detection.detector import Detector
from landslip.detection.hardware import open_engine
from landslip.detection.torch_engine import TorchEngine
from landslip.errors import OptionError
from landslip.imagery.scene import open_scene
from landslip.model.convert import load_network
from landslip.model.file import load_model
from landslip.networks.layers import enlarged
from landslip.options import Hardware, WindowOptions
from tests.helpers import iou, metres, write_raster


def test_the_bundled_graph_agrees_with_its_weights_in_pytorch(hillside):
    model = load_model()
    windows = np.stack([hillside[0][:, :224, :320], hillside[0][:, 250:474, :320]])
    graph = open_engine(model, model.card.windowing, Hardware(device="cpu", precision="fp32"))
    expected = TorchEngine(load_network(model), model.card, "cpu")(windows)
    assert expected.max() > 0.8
    np.testing.assert_allclose(graph(windows), expected, atol=0.02)


@pytest.fixture
def fused(tmp_path, hillside):
    model = load_model()
    card = model.card.with_windowing(WindowOptions(window=128, stride=64))
    pixels = hillside[0][:, :300, :300].copy()
    pixels[:, 200:, :150] = 0
    scene = open_scene(write_raster(tmp_path / "a.tif", pixels, nodata=0))
    return lambda engine: (
        Detector(card, engine, 2).run(scene, tmp_path).probability.read(scene.grid.box)
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.05), ("bf16", 1)])
def test_batches_fused_in_pytorch_agree_with_openvino(fused, monkeypatch, precision, tolerance):
    model = load_model()
    monkeypatch.setitem(torch_engine.BATCH_PIXELS, "cpu", 3 * 128**2)
    expected = fused(
        open_engine(model, model.card.windowing, Hardware(device="cpu", precision="fp32"))
    )
    percent = fused(TorchEngine(load_network(model), model.card, "cpu", precision))
    np.testing.assert_array_equal(percent == 255, expected == 255)
    assert np.abs(percent.astype(int) - expected).mean() < tolerance
    assert iou(np.uint8(percent >= 50), np.uint8(expected >= 50)) > 0.98


def test_a_batch_shrinks_when_memory_runs_out(fused, monkeypatch):
    model = load_model()
    network, sizes, room = load_network(model), [], [2]
    expected = fused(TorchEngine(network, model.card, "cpu"))

    def limited(module, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > room[0]:
            raise torch.OutOfMemoryError

    network.encoder.register_forward_pre_hook(limited)
    monkeypatch.setitem(torch_engine.BATCH_PIXELS, "cpu", 1 << 20)
    monkeypatch.setattr(Detector, "_block_shape", lambda *given: (300, 300))
    assert np.abs(fused(TorchEngine(network, model.card, "cpu")).astype(int) - expected).max() <= 1
    assert sizes[0] > 8
    assert max(sizes[3:]) <= 2
    room[0] = 0
    with pytest.raises(OptionError, match="smaller --window"):
        fused(TorchEngine(network, model.card, "cpu"))


def test_a_graph_for_one_shape_gives_what_the_free_one_does(hillside):
    model, windows = load_model(), hillside[0][None, :, :224, :320]
    free = open_engine(model, model.card.windowing, Hardware(device="cpu", precision="fp32"))
    fixed = free.tuned((224, 320), 1000)
    assert free.tuned((224, 320), 2) is free is not fixed
    np.testing.assert_allclose(fixed(windows), free(windows), atol=1e-4)


@pytest.mark.parametrize("factor", [1, 2, 4, 8])
def test_logits_are_enlarged_bilinearly(factor):
    maps = torch.rand(2, 5, 7)
    expected = torch.nn.functional.interpolate(maps[:, None], scale_factor=factor, mode="bilinear")
    torch.testing.assert_close(enlarged(maps, factor), expected[:, 0])


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_names_the_cure():
    model = load_model()
    with pytest.raises(OptionError, match="--device cpu"):
        open_engine(model, model.card.windowing, Hardware(device="cuda"))


@pytest.mark.parametrize("pytorch", [False, True])
@pytest.mark.parametrize(("size", "south_up"), [(1, False), (1, True), (0.5, False), (3, True)])
def test_fusing_log_odds_gives_the_map_of_fused_probabilities(
    tmp_path, hillside, monkeypatch, size, south_up, pytorch
):
    model, pixels = load_model(), hillside[0][:, :400, :330].copy()
    windowing = model.card.windowing.model_copy(update={"size": 288, "stride": 160})
    card = model.card.model_copy(update={"windowing": windowing})
    pixels[:, 300:, :90] = 0
    place = metres(size) @ Affine(1, 0, 7, 0, -1 if south_up else 1, 13)
    scene = open_scene(write_raster(tmp_path / "a.tif", pixels, transform=place, nodata=0))
    engine = open_engine(model, windowing, Hardware(device="cpu", precision="fp32"))
    if pytorch:
        engine = TorchEngine(load_network(model), card, "cpu")

    def mapped(block, tile):
        probability = (
            Detector(card, engine, 1, block, True).run(scene, tmp_path / str(block)).probability
        )
        percent = np.empty(scene.grid.shape, np.uint8)
        for box in scene.grid.box.tiles(tile):
            percent[box.within(scene.grid.box)] = probability.for_box(box)(scene).read(box)
        return percent

    coarse = mapped(2048, (2048, 2048))
    np.testing.assert_array_equal(mapped(100, (157, 91)), coarse)
    monkeypatch.setattr(type(card), "fusion_stride", 1)
    full = mapped(2047, (2048, 2048))
    np.testing.assert_array_equal(coarse == 255, full == 255)
    assert np.abs(coarse.astype(int) - full).mean() < 0.2
    assert iou(np.uint8(coarse >= 25), np.uint8(full >= 25)) > 0.99
