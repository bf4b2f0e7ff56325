"""Recipes: every setting of a training run, as a TOML file."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from landslip.errors import OptionError
from landslip.files import Settings, StrPath, parse_settings, read_toml, sha256
from landslip.imagery.bands import RGB, canonical
from landslip.model.card import MULTIPLE, Windowing
from landslip.model.file import BUNDLED
from landslip.networks.registry import check
from landslip.options import TrainOptions

RECIPES = Path(__file__).with_name("recipes")

Augmentation = Literal[
    "flips",
    "gamma",
    "equalise",
    "solarise",
    "hsv",
    "posterise",
    "noise",
    "sensor",
    "stretch",
    "blur",
    "jpeg",
    "gaps",
    "coarsen",
    "soil",
    "shade",
    "clouds",
    "glare",
    "chroma",
]

_OPTIONAL = (
    "freeze teachers teaching least_side seek_scale validation_limit focus close_ups other_tiles "
    "plain_share pasting clouds cloud_share encoder_rate coarsest_sensor "
    "freeze_norms group_zoom temperature"
).split()
"""Stored runs are filed under their recipe's identity, so a field that was not always there is
part of it only when it is used."""

Side = Annotated[int, Field(ge=2 * MULTIPLE, le=4096, multiple_of=MULTIPLE)]


class Recipe(Settings):
    """docs/recipes.md explains each field. A field that is None comes from the starting model."""

    name: str = "model"
    terms: str = ""

    start: str | None = None
    """A model file to go on from, or "bundled". Without one, `network` is built anew."""
    network: str | None = None
    network_settings: dict[str, Any] = {}
    pretrained: bool | str = True
    """Whether a new network's encoder is pretrained, or the file that holds its weights."""
    bands: tuple[str, ...] | Literal["all"] = Field(default=RGB, min_length=1)
    freeze: Literal[0, 2, 4, 8, 16] = 0
    freeze_norms: bool = False
    teachers: tuple[str, ...] = ()
    teaching: float = Field(default=0.5, gt=0, le=1)
    temperature: float = Field(default=1, gt=0)

    working_pixel_size: tuple[float, float] | None = None
    coarsest_sensor: float | None = Field(default=None, gt=0)
    seek_scale: bool | None = None
    least_side: int | None = Field(default=None, ge=0, le=4096)
    validation_share: float = Field(default=0.2, gt=0, lt=1)
    validation_limit: float | None = Field(default=None, gt=0)
    sampler: Literal["mosaic", "balanced", "uniform", "resize", "tiles"] = "mosaic"
    group_weights: dict[str, NonNegativeFloat] = {}
    anchors: int = Field(default=100, ge=1, le=1000)
    zoom: tuple[float, float] = (0.7, 1.4)
    group_zoom: dict[str, PositiveFloat] = {}
    close_ups: float = Field(default=0, ge=0, le=1)
    focus: float = Field(default=0, ge=0, le=1)
    pasting: float = Field(default=0, ge=0, le=1)
    clouds: str | None = None
    """A data set whose masks mark cloud."""
    cloud_share: float = Field(default=0.08, ge=0, le=1)
    tile: Side = 192
    other_tiles: tuple[Side, ...] = ()
    augment: tuple[Augmentation, ...] = ()
    plain_share: float = Field(default=0, ge=0, le=1)

    loss: Literal["lce+dice", "lce", "dice", "cross-entropy", "cross-entropy+tile-dice"] = (
        "lce+dice"
    )
    smoothing: float = Field(default=0.04, ge=0, lt=1)
    limit: float = Field(default=0.01, ge=0, lt=1)
    k: float = Field(default=0.5, gt=0)

    optimiser: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    encoder_rate: float = Field(default=1, gt=0, le=1)
    weight_decay: float = Field(default=0, ge=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    schedule: Literal["cosine", "polynomial", "constant"] = "cosine"
    warmup: float = Field(default=0, ge=0, lt=1)
    power: float = Field(default=0.9, gt=0)
    averaging: float = Field(default=0, ge=0, lt=1)

    batch: int = Field(default=16, ge=1)
    steps: int | None = Field(default=None, ge=1)
    minutes: float | None = Field(default=None, gt=0)
    epochs: int | None = Field(default=None, ge=1)
    epoch_length: int = Field(default=2400, ge=1)
    validate_every: int = Field(default=500, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**31)

    windowing: Windowing | None = None
    threshold: float | None = Field(default=None, gt=0, le=1)
    """None: the best on validation."""
    min_area: float | None = Field(default=None, ge=0)

    @field_validator("bands")
    @classmethod
    def _distinct(cls, bands: tuple[str, ...] | str) -> tuple[str, ...] | str:
        if isinstance(bands, str):
            return bands
        if len(set(names := tuple(map(canonical, bands)))) < len(names):
            raise ValueError("each band needs a name of its own")
        return names

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.start is None) == (self.network is None):
            raise ValueError("give either a network or a model to start from")
        if self.start and (self.pretrained is not True or self.network_settings):
            raise ValueError(
                "a model that is trained further keeps its network and weights. "
                "To change those, start anew with --network"
            )
        if self.steps is None and self.minutes is None and self.epochs is None:
            raise ValueError("give steps, minutes or epochs")
        for name in ("zoom", "working_pixel_size"):
            span = getattr(self, name)
            if span is not None and not 0 < span[0] <= span[1]:
                raise ValueError(f"{name} must be two positive numbers, the smaller first")
        return self

    @property
    def weight_files(self) -> list[Path]:
        """The local files, or the folder, from which the first weights come."""
        if self.start is not None:
            return [_model_file(self.start)]
        return [Path(self.pretrained)] if isinstance(self.pretrained, str) else []

    @property
    def teacher_files(self) -> list[Path]:
        return [_model_file(name) for name in self.teachers]

    def identity(self) -> dict[str, Any]:
        """All that decides what training gives, but the data."""
        places = [*self.weight_files, *self.teacher_files]
        files = [f for at in places for f in (at, *sorted(at.glob("*"))) if f.is_file()]
        unused = {
            key for key in _OPTIONAL if getattr(self, key) == Recipe.model_fields[key].default
        }
        values = self.model_dump(mode="json", exclude=unused)
        return values | {"weights": [sha256(file) for file in files]}

    @property
    def step_limit(self) -> int | None:
        if self.steps is None and self.epochs is not None:
            return -(-self.epochs * self.epoch_length // self.batch)
        return self.steps


def _model_file(name: str) -> Path:
    return BUNDLED if name == "bundled" else Path(name)


def find_file(name: StrPath, folder: Path, kind: str) -> Path:
    """The built-in TOML file of that name, or else the user's own."""
    built_in = {file.stem: file for file in sorted(folder.glob("*.toml"))}
    path = built_in.get(str(name), Path(name))
    if not path.is_file():
        raise OptionError(
            f"There is no {kind} {str(name)!r}. Give a TOML file, or one of: {', '.join(built_in)}."
        )
    return path


def load_recipe(name: StrPath, *layers: Mapping[str, Any]) -> Recipe:
    """A built-in recipe or a file, under layers of changes whose keys may be dotted."""
    path = find_file(name, RECIPES, "recipe")
    values: dict[str, Any] = {"name": path.stem} | read_toml(path)
    own = dict(values)
    for changes in layers:
        if {"steps", "minutes", "epochs"} & set(changes):  # a new length replaces the old one
            values |= dict.fromkeys(("steps", "minutes", "epochs"))
        # So does a new network or starting model, with the settings that the file gave for it.
        for new, old in (("network", "start"), ("start", "network")):
            if changes.get(new, values.get(new)) != values.get(new):
                values[old] = None
                if values.get("network_settings") is own.get("network_settings"):
                    values["network_settings"] = {}
        for key, value in changes.items():
            table, _, inner = key.partition(".")
            if inner and not isinstance(values.setdefault(table, {}), dict):
                raise OptionError(f"Recipe {name}: {table} is not a table, so it has no {inner!r}.")
            values[table] = values[table] | {inner: value} if inner else value
    _window_follows_tile(values, own)
    recipe = parse_settings(Recipe, values, f"Recipe {name}")
    for file in (*recipe.weight_files, *recipe.teacher_files):
        if not file.exists():
            raise OptionError(f"Recipe {name}: {file} does not exist.")
    if recipe.network is not None:
        check(recipe.network, recipe.network_settings, recipe.pretrained)
    return recipe


def _window_follows_tile(values: dict[str, Any], own: Mapping[str, Any]) -> None:
    """A network that sees its whole window must run at the size that it was trained at."""
    tile, before, after = values.get("tile"), own.get("windowing"), values.get("windowing")
    if not (isinstance(before, dict) and isinstance(after, dict) and isinstance(tile, int)):
        return
    if before.get("size") == after.get("size") == own.get("tile") != tile:
        values["windowing"] = after | {"size": tile}
        if isinstance(before.get("stride"), int) and after.get("stride") == before["stride"]:
            values["windowing"]["stride"] = before["stride"] * tile // before["size"]


def changes_of(options: TrainOptions) -> dict[str, Any]:
    """What the options change in a recipe."""
    fields = {"network", "steps", "minutes", "batch", "pretrained", "seed"}
    changes = options.model_dump(mode="json", include=fields, exclude_none=True)
    start = {"start": str(options.from_model)} if options.from_model else {}
    return changes | start | parse_changes(options.set)


def parse_changes(changes: Mapping[str, Any] | Sequence[str] | None) -> dict[str, Any]:
    """From a mapping, or from texts KEY=VALUE whose value is TOML or else plain text."""
    return dict(changes if isinstance(changes, Mapping) else map(_parse_change, changes or ()))


def _parse_change(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise OptionError(f"--set {text}: write it as KEY=VALUE.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()
