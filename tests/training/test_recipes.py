import pytest

from landslip.errors import OptionError
from landslip.training.optim.optimisers import learning_rate
from landslip.training.recipe import RECIPES, load_recipe, parse_changes


def test_the_papers_recipes_hold_the_papers_settings():
    van, lights = load_recipe("van-uperattn"), load_recipe("lights-transformer")
    assert (van.network, van.optimiser, van.learning_rate) == ("van-uperattn-b2", "adam", 0.001)
    assert (van.batch, van.epochs, van.tile, van.sampler, len(van.augment)) == (
        12,
        50,
        512,
        "balanced",
        7,
    )
    assert (van.windowing.size, van.windowing.stride, van.windowing.blur) == (512, 256, 0)
    assert (lights.network, lights.optimiser, lights.weight_decay) == ("lights-b4", "sgd", 4e-5)
    assert (lights.batch, lights.step_limit, lights.validate_every) == (2, 30_000, 500)
    assert (lights.tile, lights.windowing.size, lights.windowing.stride) == (1024, 1024, 1024)
    assert learning_rate(van, 0.9) == 0.001
    assert learning_rate(lights, 0.5) == pytest.approx(0.01 * 0.5**0.9)


def test_changes_are_toml_or_text_and_may_be_dotted():
    texts = ["sampler=uniform", "windowing.stride = 128", "network_settings.cbam=false", "steps=7"]
    recipe = load_recipe("van-uperattn", parse_changes(texts))
    assert (recipe.sampler, recipe.network_settings) == ("uniform", {"cbam": False})
    assert (recipe.windowing.size, recipe.windowing.stride, recipe.step_limit) == (512, 128, 7)


def test_a_new_length_or_network_replaces_the_recipes_own():
    recipe = load_recipe("finetune", {"minutes": 2, "network": "unet-resnet34"})
    assert (recipe.step_limit, recipe.start) == (None, None)


def test_the_window_follows_the_tile_unless_it_is_stated():
    windowing = load_recipe("van-uperattn", {"tile": 128}).windowing
    assert (windowing.size, windowing.stride) == (128, 64)
    assert load_recipe("van-uperattn", {"tile": 128, "windowing.size": 256}).windowing.size == 256


def test_a_starting_model_replaces_the_network_and_cannot_be_random():
    assert load_recipe("van-uperattn", {"start": "bundled"}).network is None
    with pytest.raises(OptionError, match="--network"):
        load_recipe("finetune", {"pretrained": False})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lerning_rate": 1}, "did you mean 'learning_rate'"),
        ({"windowing.strid": 1}, "did you mean 'stride'"),
        ({"sampler": "best"}, "'balanced'"),
        ({"network": "van"}, "van-uperattn-b0"),
        ({"batch.size": 1}, "not a table"),
    ],
)
def test_a_mistake_names_the_choices(changes, message):
    with pytest.raises(OptionError, match=message):
        load_recipe("van-uperattn", changes)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (RECIPES / "van-uperattn.toml").read_text(encoding="utf-8")
    (tmp_path / "van-uperattn.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(tmp_path / "van-uperattn.toml") == load_recipe("van-uperattn")
