import logging
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

pytest_plugins = ["support.extras"]


def pytest_addoption(parser):
    parser.addoption("--problems", type=int, default=200, help="how many degenerate problems to solve")


def needs_torch_on(request, kind):
    torch = pytest.importorskip("torch")
    if kind == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    # Tiny tensors gain nothing from threads, and stall on them when the cores are busy.
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    return torch.device(kind)


@pytest.fixture(params=["cpu", "torch-cpu", "cuda"])
def device(request):
    """Each back end. The second is the GPU's code on the CPU."""
    if request.param != "cpu":
        needs_torch_on(request, request.param.removeprefix("torch-"))
    return request.param


@pytest.fixture(params=["cpu", "cuda"], ids=["torch-cpu", "cuda"])
def card(request, monkeypatch):
    """A torch device that stands for a card: tensors on it are left there."""
    monkeypatch.setattr("manicap.data.arrays.CARDS", (request.param,))
    return needs_torch_on(request, request.param)


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and reference values. CI must have it; elsewhere its tests skip."""
    folder = Path(os.environ.get("MANICAP_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "reference").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no test data in {folder}: set MANICAP_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MANICAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli(capsys):
    """Run the command in this process; gives `.status`, `.out` and `.err`."""
    from manicap.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return SimpleNamespace(status=stop.value.code, **capsys.readouterr()._asdict())

    yield run
    logger = logging.getLogger("manicap")
    logger.setLevel(logging.NOTSET)
    logger.handlers.clear()
