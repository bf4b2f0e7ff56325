import json
import zipfile

import pytest

import landslip
from landslip.errors import ModelError
from landslip.model.file import BUNDLED, load_model, save_model


def repacked(path, **replaced):
    with zipfile.ZipFile(BUNDLED) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = replaced.get(name.rpartition(".")[2], source.read(name))
            if content is not None:
                target.writestr(name, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return path


def card_with(**changes):
    return json.dumps(load_model().card.model_dump() | changes)


def test_the_bundled_model_is_small_holds_no_pickle_and_carries_its_terms():
    assert BUNDLED.stat().st_size <= 15e6
    with zipfile.ZipFile(BUNDLED) as archive:
        kinds = {name.rpartition(".")[2] for name in archive.namelist()}
    assert kinds == {"json", "safetensors", "xml", "bin"}
    assert "research and evaluation" in load_model().card.terms


def test_saving_what_was_loaded_gives_the_same_model(tmp_path):
    model = load_model()
    save_model(tmp_path / "m.landslip", model.card, model.weights(), model.graph())
    again = load_model(tmp_path / "m.landslip")
    assert (again.card, again.weights(), again.graph()) == (
        model.card,
        model.weights(),
        model.graph(),
    )


@pytest.mark.parametrize(
    "damage",
    [
        {"json": b"{"},
        {"json": b"[]"},
        {"json": None},
        {"xml": b"<net>"},
        {"bin": None},
        {"bin": b"short"},
    ],
    ids=str,
)
def test_a_damaged_model_is_refused_by_name(tmp_path, scene, damage):
    model = repacked(tmp_path / "bad.landslip", **damage)
    with pytest.raises(ModelError, match=r"bad\.landslip is damaged"):
        landslip.detect(scene, tmp_path / "out", model=model, device="cpu")
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("place", [0.3, 0.8], ids=["in the weights", "in the graph"])
def test_one_changed_byte_is_noticed(tmp_path, scene, place):
    content = bytearray(BUNDLED.read_bytes())
    content[int(place * len(content))] ^= 1
    (tmp_path / "bad.landslip").write_bytes(content)
    with pytest.raises(ModelError, match=r"bad\.landslip is damaged"):
        landslip.detect(scene, tmp_path / "out", model=tmp_path / "bad.landslip")


def test_a_member_that_unpacks_past_the_limit_is_not_unpacked(tmp_path):
    with pytest.raises(ModelError, match="the limit is"):
        load_model(repacked(tmp_path / "m.landslip", json=b" " * (2 << 20)))


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(ModelError, match="Upgrade Landslip"):
        load_model(repacked(tmp_path / "m.landslip", json=card_with(format_version=3)))


def test_a_card_cannot_name_code_or_files(tmp_path):
    from landslip.model.convert import load_network

    for changes in ({"network": "os.system"}, {"network_settings": {"pretrained": "/etc/passwd"}}):
        with pytest.raises(ModelError, match="damaged"):
            load_network(load_model(repacked(tmp_path / "m.landslip", json=card_with(**changes))))
