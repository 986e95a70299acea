"""Fetching a published archive into the cache, checked against its known digest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from fedorbit.cache import cache_folder
from fedorbit.data.staging import staging_folder
from fedorbit.errors import InputError


@dataclass(frozen=True)
class Download:
    url: str
    md5: str

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.url).name

    def places_in(self, folder: Path) -> tuple[Path, Path]:
        """The second is for when another file has the first, since that may be the user's."""
        return folder / self.file_name, folder / f"{self.md5}-{self.file_name}"

    def keep(self, draft: Path, folder: Path) -> Path:
        plain, by_digest = self.places_in(folder)
        return draft.replace(by_digest if plain.exists() else plain)


def fetch(choices: Sequence[Download], say: Callable[[str], None]) -> Path:
    """The first of `choices` that the cache holds, or else the first that can be downloaded."""
    import pooch  # Only here: it is slow to import, and a cache hit does not need it.

    pooch.get_logger().setLevel("WARNING")
    folder = cache_folder("downloads")
    failures = []
    with staging_folder(choices[0].file_name, say) as staging:
        for choice in choices:
            for kept in choice.places_in(folder):
                if kept.exists() and pooch.file_hash(kept, "md5") == choice.md5:
                    return kept
        for choice in choices:
            say(f"Downloading {choice.url}")
            try:
                whole = pooch.retrieve(choice.url, f"md5:{choice.md5}", choice.file_name, staging)
                return choice.keep(Path(whole), folder)
            except ValueError:
                failures.append("its checksum is wrong")
            except OSError as error:
                status = getattr(getattr(error, "response", None), "status_code", None)
                failures.append(f"HTTP {status}" if status else error.strerror or "no connection")
    raise InputError(
        f"data.path: cannot download {choices[0].url} ({failures[0]}); fetch it another way, and"
        " set data.path to the archive or its unpacked folder"
    )
