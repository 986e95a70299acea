"""Fetching a published archive into the cache, checked against its known digest."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path, PurePosixPath

from fedorbit.cache import cache_folder
from fedorbit.data.staging import staging_folder
from fedorbit.errors import InputError

_SILENCE_TIMEOUT_S = 30
_CHUNK_BYTES = 2**20
_CHECK_PROXY = "check https_proxy and all_proxy"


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
    folder = cache_folder("downloads")
    failures = []
    with staging_folder(choices[0].file_name, say) as staging:
        for choice in choices:
            for kept in choice.places_in(folder):
                if kept.exists() and _md5_of(kept) == choice.md5:
                    return kept
        for choice in choices:
            say(f"Downloading {choice.url}")
            draft = staging / choice.file_name
            if not (failure := _download(choice, draft)):
                return choice.keep(draft, folder)
            failures.append(f"{choice.url} ({failure})")
    raise InputError(
        f"data.path: cannot download {' or '.join(failures)}; fetch it another way, and set"
        " data.path to the archive or its unpacked folder"
    )


def _download(source: Download, path: Path) -> str | None:
    """Returns what went wrong, if anything. Never in the library's words: they quote passwords."""
    import requests  # Only here: it is slow to import, and a cache hit does not need it.

    # Zenodo turns away the library's own user agent.
    headers = {"User-Agent": f"fedorbit/{version('fedorbit')}"}
    try:
        with requests.get(
            source.url, headers=headers, stream=True, timeout=_SILENCE_TIMEOUT_S
        ) as response:
            if not response.ok:
                return f"HTTP {response.status_code}"
            with path.open("wb") as file:
                file.writelines(response.iter_content(_CHUNK_BYTES))
    except requests.exceptions.ProxyError:
        return f"the proxy did not answer, or refused; {_CHECK_PROXY}"
    except requests.exceptions.SSLError:
        return (
            "no trusted TLS connection; if a proxy inspects your traffic, set REQUESTS_CA_BUNDLE"
            " to its certificate"
        )
    except ValueError:
        # The address is our own, so the malformed one is the proxy's.
        return f"the proxy's address is malformed, or is SOCKS and needs PySocks; {_CHECK_PROXY}"
    except requests.exceptions.RequestException:
        return "no connection"
    except OSError as error:
        return error.strerror or str(error)
    return None if _md5_of(path) == source.md5 else "its checksum is wrong"


def _md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
