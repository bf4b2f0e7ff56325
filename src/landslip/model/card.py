"""Everything that must be known to use a model's weights."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from landslip.files import Settings, parse_settings
from landslip.imagery.bands import BandSpec
from landslip.options import Window, WindowOptions

FORMAT_VERSION = 2
"""Version 1 has no `outputs`, `coarsest_sensor` or local windows, and is read as it is."""

MULTIPLE = 32
"""Every network takes windows whose sides are a multiple of this."""

MAX_WINDOW = 8192
LOCAL_STRIDE = 4


class Windowing(Settings):
    """How a model wants a scene cut up, and the pieces put together."""

    mode: Literal["fixed", "free", "local", "resize", "whole"] = "fixed"
    """`fixed`: every window is `size`, with the scene mirrored where it is smaller.
    `free`: windows of at most `size`, shrunk to fit the scene, for networks that do not mind.
    `local`: as `free`, but all begin on one lattice on the map, `MULTIPLE` pixels apart, so that a
    network which looks only nearby gives a place the same answer in any window and any scene.
    `resize`: the whole scene is resampled into one window. `whole`: one window, not resampled.
    """

    size: int = Field(default=512, ge=MULTIPLE, le=MAX_WINDOW, multiple_of=MULTIPLE)
    stride: int = Field(default=256, ge=1)
    sigma: float = Field(default=0.125, ge=0.05)
    """Of the Gaussian fusion weights, as a share of the window."""

    blur: float = Field(default=0, ge=0, le=64)
    """Sigma, in working pixels, of a Gaussian blur of the fused result."""

    @model_validator(mode="after")
    def _covers(self) -> Self:
        if not self.size / 16 <= self.stride <= self.size:
            raise ValueError(
                f"the stride ({self.stride}) must be from 1/16 of the window ({self.size}) to all "
                "of it"
            )
        if self.mode == "local" and self.stride % MULTIPLE:
            raise ValueError(f"the stride of local windows must be a multiple of {MULTIPLE}")
        return self

    def changed(self, window: Window | None, stride: int | None, blur: float | None) -> "Windowing":
        """With a user's changes. A new window keeps the share of overlap, and is taken exactly."""
        values = self.model_dump()
        if window == "whole":
            values["mode"] = "whole"
        elif self.mode in ("free", "local", "whole") and (window, stride) != (None, None):
            values["mode"] = "fixed"
        if window not in (None, "whole"):
            values["size"] = window
            if isinstance(window, int):
                values["stride"] = self.stride * window // self.size
        values |= {k: v for k, v in {"stride": stride, "blur": blur}.items() if v is not None}
        return parse_settings(Windowing, values, "The window, stride or blur")


class Card(Settings):
    format_version: Literal[1, 2] = 2
    name: str
    network: str
    network_settings: dict[str, Any] = {}
    outputs: tuple[Literal["landslide"]] | tuple[Literal["landslide"], Literal["cloud"]] = (
        "landslide",
    )
    """What the network gives a probability of, in order."""

    bands: tuple[str, ...] = Field(min_length=1)
    mean: tuple[float, ...]
    std: tuple[float, ...]
    """Normalisation of each band, after the scene is scaled to run from 0 to 1."""

    ranges: dict[str, tuple[float, float]] = {}
    """Black and white, in stored values, of bands that are not optical."""

    band_numbers: dict[str, tuple[int, ...]] = {}
    """Where training was told which bands to take: those, for each layout of file that it saw."""

    pixel_size: tuple[float, float] | None
    """Finest and coarsest metres at which the network works. None: scenes are never resampled."""

    coarsest_sensor: float | None = Field(default=None, gt=0)
    """The coarsest imagery that it suits, in metres. None: twice the coarsest working pixel."""

    least_side: int = Field(default=0, ge=0, le=MAX_WINDOW)
    """Pixels that a small, fine image keeps, because a network sees little in fewer."""

    seek_scale: bool = False
    """Whether a scene with no pixel size is shrunk to the scale that suits the network best."""

    windowing: Windowing
    threshold: float = Field(gt=0, le=1)
    min_area_m2: float = Field(ge=0)
    terms: str = ""
    training: dict[str, Any] = {}
    """The recipe, the data, and what validation gave."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not len(self.bands) == len(self.mean) == len(self.std):
            raise ValueError("bands, mean and std must be equally long")
        if not all(name in self.bands and low < high for name, (low, high) in self.ranges.items()):
            raise ValueError("ranges must be of the model's bands, and run from low to high")
        if self.pixel_size and not 0 < self.pixel_size[0] <= self.pixel_size[1]:
            raise ValueError("pixel_size must run from the finest to the coarsest")
        return self

    @property
    def band_spec(self) -> BandSpec:
        return BandSpec(self.bands, self.ranges, self.band_numbers)

    @property
    def fusion_stride(self) -> int:
        """Local networks agree where their windows meet, and are fused before enlarging."""
        local = self.windowing.mode == "local" and self.network.endswith("-local")
        return LOCAL_STRIDE if local and not self.windowing.blur else 1

    def with_windowing(self, options: WindowOptions) -> Self:
        windowing = self.windowing.changed(options.window, options.stride, options.blur)
        return self.model_copy(update={"windowing": windowing})
