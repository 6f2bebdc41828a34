"""What each way in loads, in a fresh interpreter."""

import subprocess
import sys

import pytest

import manicap as mc

MEASURE = "import manicap as mc; m = mc.synthetic.gaussian(4, 3, 20);"


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import manicap", "numpy numba pandas torch"),
        ("import manicap.cli.main", "numpy numba pandas torch"),
        (MEASURE + "mc.capacity(m); mc.meanfield(m)", "pandas torch matplotlib scipy.stats"),
        (MEASURE + "mc.analyze(m); mc.mftma.manifold_analysis_corr", "torch matplotlib plotly h5py openpyxl"),
        ("import manicap; manicap.read", "pandas torch h5py openpyxl safetensors pyarrow xarray scipy.io"),
    ],
)
def test_nothing_heavy_is_loaded_before_it_is_needed(code, unwanted):
    loaded = run(f"{code}; import sys; print(*sys.modules)").stdout.split()
    assert "manicap" in loaded and not set(unwanted.split()) & set(loaded)


@pytest.mark.parametrize(
    ("use", "extra"),
    [
        ("extract", "torch"),
        ("mftma.extractor(0, 0)", "torch"),
        ("training", "speech"),
        ("networks", "speech"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(use, extra):
    error = run(f"import sys; sys.modules['torch'] = None; import manicap; manicap.{use}").stderr
    assert f'pip install ".[{extra}]"' in error.splitlines()[-1]


def test_only_the_formats_that_need_an_extra_ask_for_one(tmp_path):
    for name in ("a.pt", "a.parquet"):
        (tmp_path / name).write_text("x")
    (tmp_path / "a.csv").write_text("label,x,y\na,1,2\nb,3,5")
    code = f"""
import pathlib, sys
class Absent:
    def find_spec(name, *_):
        if name in ("torch", "pyarrow"): raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent); import manicap as mc
for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
    try: print(mc.read(path)["a"].n_features)
    except ImportError as error: print(str(error).split()[-1])
"""
    assert run(code).stdout.split() == ["2", '".[parquet]"', '".[torch]"']


def test_every_public_name_loads():
    assert all(getattr(mc, name) is not None for name in mc.__all__)


def test_the_demo_asks_for_the_one_extra_that_it_needs():
    absent = "import sys; sys.modules.update(soundfile=None, espeakng_loader=None);"
    assert '".[demo]"' in run(absent + "from manicap.cli.main import main; main(['demo'])").stderr
