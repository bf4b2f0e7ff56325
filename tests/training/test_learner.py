"""What a step changes, and what it must not."""

import copy

import numpy as np
import pytest
import torch
from lightning.fabric import Fabric

from landslip.datasets.folders import find_examples
from landslip.imagery.synthetic import draw_hillside
from landslip.model.convert import Predictor
from landslip.training.data.augment import augment
from landslip.training.optim.learner import Learner
from landslip.training.optim.losses import CLOUD, STABLE
from landslip.training.recipe import load_recipe
from landslip.training.start import begin
from tests.helpers import write_dataset

ANEW = {"network": "mobilenetv3-local", "pretrained": False, "network_settings.cloud": True}


@pytest.fixture
def learnt(tmp_path):
    """The starting network, and the probabilities and the network after some steps on one batch."""
    examples = find_examples(write_dataset(tmp_path, 1))

    def learn(tiles, steps, **changes):
        torch.manual_seed(0)
        recipe = load_recipe("finetune", {"averaging": 0, "learning_rate": 3e-3} | changes)
        start = begin(recipe, examples, False, None)
        first = copy.deepcopy(start.network)
        learner, planes = Learner(start, recipe, Fabric(accelerator="cpu")), torch.tensor(tiles)
        for step in range(steps):
            learner.step(planes[:, :3], planes[:, 3], step, 0.2)
        for layer in learner.evaluated.modules():  # so few steps leave the statistics behind
            layer.training = layer.training and not recipe.start
        with torch.no_grad():
            return (
                first,
                Predictor(learner.evaluated, start.card)(planes[:, :3]).numpy(),
                learner.evaluated,
            )

    return learn


def hillsides(count=2):
    drawn = (draw_hillside((96, 96), seed) for seed in range(count))
    return np.array([np.concatenate([pixels, np.uint8(scars)[None]]) for pixels, scars in drawn])


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_landslide_and_drawn_cloud_are_both_learnt(learnt, optimiser):
    rng, tiles = np.random.default_rng(0), hillsides()
    drawn = (augment(tiles[0], [0, 1, 2], ["clouds"], rng) for _ in range(500))
    tiles[0] = next(tile for tile in drawn if 0.2 < np.mean(tile[3] == CLOUD) < 0.5)
    _, probability, _ = learnt(tiles, 45, optimiser=optimiser, **ANEW)
    for output, label in enumerate([1, CLOUD]):
        own = probability[:, output]
        assert own[tiles[:, 3] == label].mean() > 0.6
        assert own[tiles[:, 3] != label].mean() < 0.25


def test_frozen_layers_and_statistics_stay_and_the_rest_moves(learnt):
    first, _, last = learnt(hillsides(), 1, freeze=8, freeze_norms=True)
    moved = [k for k, v in first.state_dict().items() if not torch.equal(v, last.state_dict()[k])]
    encoder = [key for key in moved if key.startswith("encoder")]
    assert min(int(key.split(".")[3]) for key in encoder if "blocks" in key) >= 2
    assert not [key for key in encoder if "running" in key or "stem" in key]
    assert "decoder.head.weight" in moved


def test_fine_tuning_on_cloud_that_no_label_marks_does_not_unlearn_it(learnt):
    tiles, rows = hillsides(), np.arange(96)[:, None]
    cloud = np.clip((70 - np.hypot(rows, rows.T)) / 25, 0, 1)
    tiles[0] = np.uint8([*(tiles[0, :3] + cloud * (245 - tiles[0, :3])), 0 * cloud])
    before, after = (learnt(tiles, steps)[1][0, 1][cloud == 1].mean() for steps in (0, 25))
    assert before > 0.5
    assert after == pytest.approx(before, abs=0.08)


def test_a_teacher_is_not_heard_on_ground_that_is_known_to_be_stable(learnt):
    tiles = hillsides()
    scars = tiles[:, 3] == 1
    tiles[:, 3] = np.reshape([0, STABLE], (2, 1, 1))
    _, probability, _ = learnt(tiles, 30, teachers=["bundled"], teaching=1, **ANEW)
    assert probability[0, 0][scars[0]].mean() > 0.6
    assert probability[1, 0][scars[1]].mean() < 0.2
