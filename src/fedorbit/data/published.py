"""EuroSAT and NWPU-RESISC45: class folders whose names, size and address are known."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from fedorbit.data.archives import files_behind
from fedorbit.data.download import Download, fetch
from fedorbit.data.folder import Folder, form_of
from fedorbit.data.layout import Layout
from fedorbit.data.reading import Reading
from fedorbit.data.source import Contents, DataSource
from fedorbit.errors import InputError


class Published(Folder):
    Settings = DataSource.Settings  # type: ignore[assignment]
    target_forms = ("class",)
    title: ClassVar[str]
    downloads: ClassVar[tuple[Download, ...]]
    roots: ClassVar[tuple[str, ...]]
    """Where the class folders usually lie below a folder that holds other things too."""
    class_names: ClassVar[str]
    """Separated by white space."""
    samples: ClassVar[int]
    published_size_px: ClassVar[int]
    default_size_px: ClassVar[int]

    def files(self) -> Iterable[Path]:
        # A download is pinned by its checksum.
        return [] if self.settings.path is None else files_behind(self._root())

    def read(self) -> Contents:
        is_local = self.settings.path is not None
        return self.read_from(self._root() if is_local else fetch(self.downloads, self.say))

    def _root(self) -> Path:
        names = [*self.roots, *(download.file_name for download in self.downloads)]
        return next((self.path / name for name in names if (self.path / name).exists()), self.path)

    def choose_reading(
        self, path: Path, layout: Layout, class_names: list[str]
    ) -> tuple[Reading, list[str]]:
        side_px, form = self.published_size_px, form_of(layout.files[0])
        known = set(self.class_names.split())
        if missing := sorted(known - set(class_names)):
            raise self._refusal(path, f"it has no class {missing[0]}")
        if extra := sorted(set(class_names) - known):
            raise self._refusal(path, f"it has a class {extra[0]}")
        found_form = form.height_px, form.width_px, form.channels, form.dtype.name
        if found_form != (side_px, side_px, 3, "uint8"):
            raise self._refusal(path, f"its images are not {side_px} x {side_px} in 8-bit RGB")
        notes = []
        if (found := len(layout.files)) != self.samples:
            notes.append(f"This copy of {self.title} has {found:,} images, not {self.samples:,}")
        if layout.is_test is not None:
            notes.append(f"This copy of {self.title} has a split of its own, which is used")
        size_px = self.settings.image_size or self.default_size_px
        return Reading(size_px, size_px, 3, "uint8", ["uint8"]), notes

    def _refusal(self, path: Path, reason: str) -> InputError:
        return InputError(
            f"data.path: {path} is not {self.title}: {reason}; give"
            f" {self.downloads[0].file_name} or its unpacked folder, or set data.name to folder"
        )


class EuroSat(Published):
    title = "EuroSAT"
    downloads = (
        Download(
            "https://zenodo.org/records/7711810/files/EuroSAT_RGB.zip",
            "f46e308c4d50d4bf32fedad2d3d62f3b",
        ),
        Download(
            "https://huggingface.co/datasets/torchgeo/eurosat/resolve/"
            "c877bcd43f099cd0196738f714544e355477f3fd/EuroSAT.zip",
            "c8fa014336c82ac7804f0398fcb19387",
        ),
    )
    roots = ("EuroSAT_RGB", "2750", "eurosat/2750")
    class_names = """
        AnnualCrop Forest HerbaceousVegetation Highway Industrial Pasture PermanentCrop
        Residential River SeaLake
    """
    samples = 27_000
    published_size_px = default_size_px = 64


class Resisc45(Published):
    title = "NWPU-RESISC45"
    downloads = (
        Download(
            "https://hf.co/datasets/isaaccorley/resisc45/resolve/"
            "883edc0eee77b2c84225472f10f126e3ed83fa6e/NWPU-RESISC45.zip",
            "75206b2e16446591afa88e2628744886",
        ),
    )
    roots = ("NWPU-RESISC45",)
    class_names = """
        airplane airport baseball_diamond basketball_court beach bridge chaparral church
        circular_farmland cloud commercial_area dense_residential desert forest freeway golf_course
        ground_track_field harbor industrial_area intersection island lake meadow
        medium_residential mobile_home_park mountain overpass palace parking_lot railway
        railway_station rectangular_farmland river roundabout runway sea_ice ship snowberg
        sparse_residential stadium storage_tank tennis_court terrace thermal_power_station wetland
    """
    samples = 31_500
    published_size_px = 256
    default_size_px = 32
