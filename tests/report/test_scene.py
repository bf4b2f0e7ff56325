import re

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import landslip
from landslip.imagery.grid import Grid
from landslip.report import layers
from landslip.report.charts import size_density


def test_the_page_is_self_contained_and_shows_the_totals(tmp_path, scene):
    result = landslip.detect(scene, tmp_path)
    page = (tmp_path / "scene" / "report.html").read_text(encoding="utf-8")
    markup = page.partition("<script")[0]
    assert markup.count("data-box=") == result["count"]
    assert f"{result['area_m2']:,.0f} m²" in markup
    assert set(re.findall(r'(?:src|href)="(\w+):', markup)) == {"data"}


def test_the_density_of_a_power_law_has_its_exponent():
    areas = 100 * (1 + np.random.default_rng(0).pareto(1.4, 200_000))
    middles, counts, density = size_density(areas)
    full = counts > 200
    assert np.polyfit(np.log(middles[full]), np.log(density[full]), 1)[0] == pytest.approx(
        -2.4, abs=0.05
    )
    assert density[0] == pytest.approx(1.4 / 100 * (middles[0] / 100) ** -2.4, rel=0.03)


def test_a_picture_of_noise_is_shrunk_to_its_budget(monkeypatch):
    monkeypatch.setattr(layers, "THUMBNAIL_BYTES", 20_000)
    noise = np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8)
    assert 5_000 < len(layers.as_thumbnail(noise, Grid((500, 500)))) <= 20_000


@given(st.integers(50, 2000))
def test_outlines_keep_to_their_budget_and_every_landslide_keeps_its_shell(most):
    holes = shapely.buffer(shapely.points(np.mgrid[-50:50:10, -50:50:10].reshape(2, -1).T), 1)
    sieve = shapely.Point(0, 0).buffer(100, 200) - shapely.union_all(holes)
    rings = layers.Rings.of(np.array([sieve, shapely.Point(200, 0).buffer(1)]), most)
    assert len(rings.points) == rings.sizes.sum() <= 1.3 * most + 20
    assert (rings.counts >= 1).all()
    assert len(rings.sizes) == rings.counts.sum()
    assert shapely.Polygon(rings.points[: rings.sizes[0]]).area > 0.95 * np.pi * 100**2
