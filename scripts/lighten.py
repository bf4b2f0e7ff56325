"""Distil a `mobilenetv3-local` model into its light form, which gives nearly the same map sooner.

python scripts/lighten.py MODEL LANDSLIDES CLOUDS OUTPUT

The new layers first learn to give the features that the old ones did. Then all layers learn the
whole model's features and logits. The images are those of the recipe `bundled`; no label is used.
"""

import argparse
import math
import tempfile
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from landslip import networks
from landslip.datasets.folders import find_examples
from landslip.detection.detector import working_shape
from landslip.imagery.raster import gdal_settings
from landslip.model.card import Card
from landslip.model.convert import Normalise, load_network, write_model
from landslip.model.file import load_model
from landslip.networks.base import Network, log_odds
from landslip.networks.local import LocalExcitation
from landslip.progress import silent
from landslip.training.data.batches import Batches
from landslip.training.data.cache import PageCache
from landslip.training.data.samples import load_samples
from landslip.training.optim.precision import FullDepthwise, precision
from landslip.training.recipe import load_recipe

POOL = 600
"""Batches that the first stage learns from, again and again: it is quicker than they are made."""


def batches_of(landslides: Path, clouds: Path, card: Card, cache: PageCache) -> Batches:
    shape = partial(working_shape, card=card)
    ground, cloudy = (
        load_samples(find_examples(folder), card.band_spec, shape, cache, 1, silent)
        for folder in (landslides, clouds)
    )
    return Batches(ground, load_recipe("bundled", {"seed": 7, "plain_share": 0.25}), clouds=cloudy)


def light_copy(teacher: Network, card: Card, images: list[Tensor]) -> Network:
    """With every weight that fits, and with each gate fitted to the teacher's by least squares."""
    student = networks.build(card.network, len(card.bands), False, **card.network_settings).eval()
    shapes = {key: value.shape for key, value in student.state_dict().items()}
    fitting = {
        key: own for key, own in teacher.state_dict().items() if shapes.get(key) == own.shape
    }
    student.load_state_dict(fitting, strict=False)
    wide, narrow = (
        [m for m in net.modules() if isinstance(m, LocalExcitation)] for net in (teacher, student)
    )
    seen: dict[nn.Module, list[Tensor]] = {gate.conv_expand: [] for gate in wide}
    hooks = [
        layer.register_forward_pre_hook(
            lambda own, given: seen[own].append(given[0].movedim(1, 3).flatten(0, 2)[::7])
        )
        for layer in seen
    ]
    with torch.no_grad():
        for batch in images:
            teacher.encoder(batch)
        for theirs, ours in zip(wide, narrow, strict=True):
            units = torch.cat(seen[theirs.conv_expand])
            wanted = theirs.conv_expand(units[:, :, None, None]).flatten(1)
            kept = telling(units, wanted, ours.conv_reduce.out_channels)
            given = F.pad(units[:, kept], (0, 1), value=1).double()
            fit = torch.linalg.solve(
                given.T @ given + 1e-2 * torch.eye(given.shape[1]), given.T @ wanted.double()
            )
            ours.conv_reduce.weight.copy_(theirs.conv_reduce.weight[kept])
            ours.conv_reduce.bias.copy_(theirs.conv_reduce.bias[kept])
            ours.conv_expand.weight.copy_(fit[:-1].T[:, :, None, None])
            ours.conv_expand.bias.copy_(fit[-1])
    for hook in hooks:
        hook.remove()
    return student.to(memory_format=torch.channels_last)


def telling(units: Tensor, wanted: Tensor, count: int) -> list[int]:
    """One by one, the unit that explains most of what those before it leave."""
    units, wanted, kept = units - units.mean(0), wanted - wanted.mean(0), []
    for _ in range(count):
        gains = (units.T @ wanted).square().sum(1) / (units.square().sum(0) + 1e-2)
        gains[kept] = -1
        kept.append(int(gains.argmax()))
        along = F.normalize(units[:, kept[-1:]], dim=0)
        units = units - along @ (along.T @ units)
    return kept


def first_stage(network: Network, images: Tensor) -> Tensor:
    model = network.encoder.model
    return model.blocks[:2](model.bn1(model.conv_stem(images)))


def difference(ours: Tensor, theirs: Tensor) -> Tensor:
    """As a share of the teacher's variance, channel by channel."""
    spread = theirs.float().var((0, 2, 3), keepdim=True)
    return ((ours.float() - theirs.float()).square() / (spread + 0.1 * spread.mean())).mean()


def whole_loss(student: Network, teacher: Network, images: Tensor) -> Tensor:
    with torch.no_grad():
        levels = teacher.encoder(images)
        odds = log_odds(teacher.decoder(levels).float())
    own = student.encoder(images)
    answer = log_odds(student.decoder(own).float())
    divergence = F.binary_cross_entropy_with_logits(
        answer, odds.sigmoid()
    ) - F.binary_cross_entropy_with_logits(odds, odds.sigmoid())
    features = sum(map(difference, own, levels)) / len(own)
    return 30 * divergence + 0.3 * F.smooth_l1_loss(answer, odds) + features


def descend(groups: list[dict], steps: int, loss_at) -> None:
    optimiser, mean = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True), 0.0
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 50, (1 + math.cos(math.pi * step / steps)) / 2)
    )
    for step in range(steps):
        with torch.autocast("cpu", enabled=precision(False) != "32-true"), FullDepthwise():
            loss = loss_at(step)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_([own for group in groups for own in group["params"]], 1)
        optimiser.step()
        schedule.step()
        mean += loss.item() / 250
        if step % 250 == 249:
            print(f"Step {step + 1} of {steps}: {mean:.4f}", flush=True)
            mean = 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "landslides", "clouds", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, nargs=2, default=(6000, 5000), help="of each part")
    options, _ = parser.parse_args(), torch.manual_seed(0)
    model = load_model(options.model)
    teacher = load_network(model).to(memory_format=torch.channels_last).requires_grad_(False)
    settings = model.card.network_settings | {"light": True}
    training = model.card.training | {"lightened_steps": options.steps}
    card = model.card.model_copy(update={"network_settings": settings, "training": training})
    with gdal_settings(), tempfile.TemporaryDirectory() as folder:
        batches, normalise = (
            batches_of(options.landslides, options.clouds, card, PageCache(Path(folder))),
            Normalise(card),
        )
        pool = [batches[step][0] for step in range(POOL)]
        student = light_copy(teacher, card, list(map(normalise, pool[:60])))
        stage = list(student.encoder.model.blocks[1].parameters())

        def first_loss(step: int) -> Tensor:
            images = normalise(pool[step % POOL][step // POOL % 2 :: 2])
            return difference(first_stage(student, images), first_stage(teacher, images))

        descend([{"params": stage, "lr": 4e-3}], options.steps[0], first_loss)
        rest = [own for own in student.parameters() if not any(own is new for new in stage)]
        descend(
            [{"params": stage, "lr": 6e-4}, {"params": rest, "lr": 3e-4}],
            options.steps[1],
            lambda step: whole_loss(student, teacher, normalise(batches[POOL + step][0])),
        )
    write_model(options.output, student, card)


if __name__ == "__main__":
    main()
