import math

import pytest
import torch
from torch.nn import functional as F

import landslip
from landslip.training.optim.losses import IGNORE, dice, lce


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return 3 * torch.randn(2, 2, 3, 4), torch.randint(2, (2, 3, 4))


def by_the_equations(logits, labels, s, limit, k):
    """Equations 1 to 5, a pixel at a time."""
    predicted = logits.softmax(1).permute(0, 2, 3, 1).reshape(-1, 2).tolist()
    true = [[1 - label, label] for label in labels.flatten().tolist()]
    entropy = -sum(
        ((1 - s) * y[j] + s / 2) * math.log(p[j] * (1 - limit) + limit / 2)
        for y, p in zip(true, predicted, strict=True)
        for j in range(2)
    )
    overlap = sum(
        2
        * sum(y[j] * p[j] for y, p in zip(true, predicted, strict=True))
        / (sum(y[j] for y in true) + sum(p[j] for p in predicted))
        for j in range(2)
    )
    return k * entropy / len(true) + k * (1 - overlap / 2)


@pytest.mark.parametrize("settings", [(0.04, 0.01, 0.5), (0, 0, 1), (0.3, 0.2, 2)])
def test_the_loss_is_the_papers_equations(batch, settings):
    loss = landslip.training.LceDiceLoss(*settings)(*batch)
    assert loss.item() == pytest.approx(by_the_equations(*batch, *settings), rel=1e-5)


def test_with_no_smoothing_and_no_limit_it_is_cross_entropy(batch):
    logits, labels = batch
    labels[0, 0] = IGNORE
    torch.testing.assert_close(
        lce(logits, labels), F.cross_entropy(logits, labels, ignore_index=255)
    )


@pytest.mark.parametrize("loss", [lce, dice, landslip.training.LceDiceLoss()])
def test_ignored_pixels_teach_nothing(batch, loss):
    logits, labels = batch
    labels[1] = IGNORE
    value = loss(logits.requires_grad_(), labels)
    value.backward()
    torch.testing.assert_close(value, loss(logits[:1], labels[:1]))
    assert logits.grad[0].any()
    assert not logits.grad[1].any()
    assert loss(logits, torch.full_like(labels, IGNORE)).isfinite()


def test_the_limit_bounds_the_cost_of_a_certain_mistake():
    logits = torch.tensor([1e4, -1e4]).view(1, 2, 1, 1)
    assert lce(logits, torch.ones(1, 1, 1), limit=0.01).item() == pytest.approx(-math.log(0.005))
