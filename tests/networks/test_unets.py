"""Model files of these two networks may hold weights that MONAI's classes learnt."""

import pytest
import torch

from landslip import networks

MONAI = {
    "unet": lambda nets: nets.BasicUNet(
        2, 4, 2, (56, 112, 224, 448, 448, 56), "relu", "batch", False, upsample="nontrainable"
    ),
    "attention-unet": lambda nets: nets.AttentionUnet(
        2, 4, 2, (64, 128, 256, 512, 1024), (2, 2, 2, 2)
    ),
}


@pytest.mark.skipif(not hasattr(torch.jit, "interface"), reason="MONAI needs TorchScript")
@pytest.mark.parametrize("name", MONAI)
def test_monais_weights_give_monais_answer(name):
    from monai.networks import nets

    theirs, ours = MONAI[name](nets), networks.build(name, 4).encoder
    assert list(ours.state_dict()) == list(theirs.state_dict())  # a checkpoint goes by order
    ours.load_state_dict(theirs.state_dict())
    images = torch.randn(2, 4, 32, 64)
    with torch.no_grad():
        torch.testing.assert_close(ours(images), theirs(images))
