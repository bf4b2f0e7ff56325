import json
import os

import numpy as np
import onnx
import pytest

import landslip
from landslip import networks, onnx_export
from landslip.errors import ModelError, OptionError, OutputError
from landslip.model.convert import write_model
from landslip.model.file import load_model, save_model
from tests.helpers import read_band, write_raster

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


@pytest.mark.parametrize(
    ("deepness", "shape"),
    [(True, (384, 384)), pytest.param(False, (288, 352), marks=pytest.mark.slow)],
)
def test_onnx_runtime_gives_the_probability_of_detect(tmp_path, hillside, deepness, shape):
    pixels = hillside[0][:, : shape[0], : shape[1]]
    scene = write_raster(tmp_path / "a.tif", pixels)
    landslip.detect(scene, tmp_path, outputs="probability", precision="fp32", window="whole")
    path = tmp_path / "export" / "model.onnx"
    landslip.export(None, path, deepness=deepness, window=384 if deepness else None)
    session = onnxruntime.InferenceSession(path)
    (answer,) = session.run(None, {"image": np.stack([pixels, pixels]) / np.float32(255)})
    assert answer.shape == (2, 1, *shape)
    differences = np.abs(100 * answer[1, 0] - read_band(tmp_path / "a/probability.tif"))
    assert differences.max() < 2.5
    assert differences.mean() < 0.4
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(OutputError, match="--overwrite"):
        landslip.export(None, path)

    stored = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert stored["terms"] == load_model().card.terms
    assert b"onnx_export.py" not in path.read_bytes()  # the exporter's notes name the user's paths
    if deepness:
        graph = onnx.load(path)
        assert (graph.ir_version, [opset.version for opset in graph.opset_import]) == (8, [17])
        assert session.get_inputs()[0].shape == ["N", 3, 384, 384]
        assert session.get_outputs()[0].shape == ["N", 1, 384, 384]
        assert (stored["model_type"], stored["resolution"]) == ("Segmentor", 100)
        assert stored["tile_size"] == stored["tiles_size"] == 384
        assert stored["seg_thresh"] == load_model().card.threshold
        assert stored["seg_small_segment"] == 0
    else:
        assert session.get_inputs()[0].shape == ["N", 3, "H", "W"]
        assert session.get_outputs()[0].shape == ["N", 1, "H", "W"]


def test_what_deepness_would_get_wrong_is_refused(tmp_path):
    model = load_model()
    for change, cure in [
        ({"pixel_size": None}, "--pixel-size"),
        ({"ranges": {"red": (0, 90)}}, "255"),
    ]:
        card = model.card.model_copy(update=change)
        save_model(tmp_path / "m.landslip", card, model.weights(), model.graph())
        with pytest.raises(OptionError, match=cure):
            landslip.export(tmp_path / "m.landslip", tmp_path / "m.onnx", deepness=True)


@pytest.mark.parametrize(("sensor", "coarsest"), [(None, 3), (4, 3), (10, 5)])
def test_deepness_may_enlarge_the_coarsest_sensor_twice(tmp_path, monkeypatch, sensor, coarsest):
    monkeypatch.setattr(onnx_export, "_write_onnx", lambda path, *_: path.touch())
    monkeypatch.setattr(onnx_export, "_checked", lambda *_: 0)
    model, path = load_model(), tmp_path / "m.landslip"
    card = model.card.model_copy(update={"pixel_size": (1, 3), "coarsest_sensor": sensor})
    save_model(path, card, model.weights(), model.graph())
    with pytest.raises(OptionError, match=f"from 1 to {coarsest} m"):
        landslip.export(path, tmp_path / "m.onnx", deepness=True, pixel_size=coarsest + 0.1)
    written = landslip.export(path, tmp_path / "m.onnx", deepness=True, pixel_size=coarsest)
    assert written["metadata"]["resolution"] == 100 * coarsest


@pytest.mark.slow
def test_a_file_that_disagrees_with_detect_is_not_kept(tmp_path):
    model = load_model()
    other = write_model(tmp_path / "m.landslip", networks.build(model.card.network), model.card)
    save_model(other.path, model.card, other.weights(), model.graph())
    with pytest.raises(ModelError, match="differs from detect"):
        landslip.export(other.path, tmp_path / "m.onnx")
    assert list(tmp_path.iterdir()) == [other.path]
