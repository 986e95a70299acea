import pytest

from fedorbit.data.prepare import prepare_dataset
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty cache for each test, since most of these tests are about filling it."""
    folder = tmp_path_factory.mktemp("data_cache")
    monkeypatch.setenv("FEDORBIT_CACHE", str(folder))
    return folder


@pytest.fixture
def said():
    """The lines that the latest `prepare` said."""
    return []


@pytest.fixture
def prepare(said):
    def prepare(name="synthetic", path=None, **keys):
        said.clear()
        return prepare_dataset(DataSettings(name=str(name), path=path, **keys), said.append)

    return prepare


@pytest.fixture
def refusal(prepare, cache):
    """The one line that `prepare` refuses with, having left nothing behind."""

    def refusal(*arguments, **keys):
        before = set(cache.glob("datasets/*"))
        with pytest.raises(InputError) as raised:
            prepare(*arguments, **keys)
        assert set(cache.glob("datasets/*")) == before
        assert not list(cache.glob("staging/*"))
        assert "\n" not in str(raised.value)
        return str(raised.value)

    return refusal
