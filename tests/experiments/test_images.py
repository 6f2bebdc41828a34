"""`manicap images`: its points are those taken by hand."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from scipy.spatial.distance import pdist
from support.hugging_face import given_to_analyze, states, tiny

import manicap as mc

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 16, 16), np.uint8)
VIT = tiny("vit")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vit")
    VIT.save_pretrained(folder)
    size = {"height": 16, "width": 16}
    transformers.ViTImageProcessorPil(size=size, image_mean=0.4, image_std=0.2).save_pretrained(folder)
    return folder


@pytest.fixture
def photos(tmp_path):
    """Six grey images, each saved in another way."""
    root, images = tmp_path / "photos", [Image.fromarray(pixels) for pixels in PIXELS]
    for folder in ("cat", "train/more", ".cache"):
        (root / folder).mkdir(parents=True)
    turned = Image.Exif()
    turned[0x0112] = 6  # a viewer turns it clockwise
    images[0].convert("RGBA").save(root / "cat/0.PNG")
    images[1].rotate(90).save(root / "cat/1.png", exif=turned)
    Image.fromarray(PIXELS[2].astype(np.uint16) * 257).save(root / "cat/2.png")
    images[3].save(root / "train/3.bmp")
    images[4].convert("RGB").save(root / "train/4.tiff")
    images[5].save(root / "train/more/5.gif")
    for other in ("cat/._0.png", "cat/notes.txt", ".cache/6.png"):
        (root / other).write_text("no image")
    return root


@pytest.mark.parametrize("reduce", ["flatten", "first"])
def test_images_as_the_models_preprocessor_gives_them(model, photos, monkeypatch, reduce):
    found = given_to_analyze(monkeypatch)
    mc.experiments.measure_images(model, photos, n_points=3, reduce=reduce)
    images = (torch.tensor(PIXELS)[:, None].expand(6, 3, 16, 16) / 255 - 0.4) / 0.2
    last = [states(VIT, pixel_values=image)[-1] for image in images]
    expected = torch.stack([state[0] if reduce == "first" else state.ravel() for state in last])
    manifolds = list(found.values())[-1]
    assert len(found) == (3 if reduce == "first" else 4)
    np.testing.assert_allclose(pdist(manifolds.points), pdist(expected), rtol=1e-4)
    assert list(manifolds.labels) == ["cat"] * 3 + ["train"] * 3


def test_the_command_takes_the_options_of_analyze(model, photos, cli):
    options = ["--n-points", 2, "--repeats", 2, "--n-features", 30, "--normalize", "zscore", "--n-jobs", 1]
    ran = cli("images", model, photos, *options, "--measures", "total_dimension", "--format", "json")
    assert ran.status == 0, ran.err
    assert ran.out.count('"n_features": 30') == 8


def test_bad_folders(model, photos, cli):
    assert "needs a folder of images for each class" in cli("images", model, photos / "cat").err
    (photos / "cat/0.PNG").write_text("no image")
    assert "Cannot read the image" in cli("images", model, photos, "--n-points", 3).err
    (photos / "cat").rename(photos / "test")
    assert "which are no classes" in cli("images", model, photos).err
