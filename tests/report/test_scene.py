import re

import landslip
from landslip.report import scene as report
from tests.helpers import write_raster


def test_the_page_is_self_contained_and_shows_the_totals(tmp_path, scene):
    result = landslip.detect(scene, tmp_path)
    page = (tmp_path / "scene" / "report.html").read_text(encoding="utf-8")
    assert page.count("<path d=") == result["count"]
    assert f"{result['area_m2']:,.0f} m²" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert "http" not in re.sub(r"base64,[^\"]*", "", page)


def test_a_scenes_name_stays_text(tmp_path, hillside):
    name = "<img src=x onerror=alert(1)> {{7}} 滑坡"
    landslip.detect(write_raster(tmp_path / f"{name}.tif", hillside[0]), tmp_path)
    page = (tmp_path / name / "report.html").read_text(encoding="utf-8")
    assert "&lt;img src=x onerror=alert(1)&gt; {{7}} 滑坡" in page
    assert "<img src=x" not in page


def test_past_the_limit_it_says_that_only_the_largest_are_drawn(tmp_path, scene, monkeypatch):
    monkeypatch.setattr(report, "MOST_OUTLINES", 2)
    landslip.detect(scene, tmp_path)
    page = (tmp_path / "scene" / "report.html").read_text(encoding="utf-8")
    assert page.count("<path d=") == 2
    assert "The largest 2 landslides" in page
