import os
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

from ssbench import ImageFiles, InputError
from ssbench_datasets.image_folder import ImageFolder


def draw(path, colour=0, mode="L", size=(9, 7)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path)
    return path


@pytest.fixture
def folder(tmp_path):
    for name, shade in [("cat/10", 10), ("cat/2", 2), ("dog/old/1", 3), ("Unlabeled/1", 4)]:
        draw(tmp_path / "pets" / f"{name}.PNG", shade, size=(shade, 5))
    return tmp_path / "pets"


def load(folder, **settings):
    return ImageFolder(path=folder, test_path=folder, shape=[1, 2, 3], **settings).load(None, 0)


def test_folders_are_classes_and_litter_is_passed_over(folder):
    for name in (".DS_Store", "cat/._2.png", "cat/Thumbs.db", "dog/notes.txt"):
        (folder / name).write_text("not an image")
    draw(folder / ".ipynb_checkpoints" / "1.png")
    data = load(folder)
    assert (data.classes, data.train.inputs.shape) == (["cat", "dog"], (4, 1, 2, 3))
    shades = data.train.inputs[:, 0, 0, 0].tolist()
    assert dict(zip(shades, data.train.labels, strict=True)) == {2: 0, 10: 0, 3: 1, 4: -1}
    assert "Skipped 1 " in data.notes[0]
    assert "notes.txt" in data.notes[0]


def test_the_pool_may_lie_elsewhere(folder, tmp_path):
    data = load(folder, unlabelled_path=draw(tmp_path / "more" / "1.png", 99).parent)
    assert (data.train.inputs[-1].max(), data.train.labels[-1]) == (99, -1)


@pytest.mark.parametrize(
    ("name", "mode", "colour", "expected"),
    [
        ("a.png", "L", 100, [100] * 3),
        ("a.png", "I;16", 100 * 257, [100] * 3),
        ("a.bmp", "1", 1, [255] * 3),
        ("a.gif", "P", (10, 20, 30), [10, 20, 30]),
        ("a.png", "RGBA", (0, 0, 0, 0), [255] * 3),
        ("a.tif", "CMYK", (255, 0, 0, 0), [0, 255, 255]),
        ("a.jpg", "RGB", (128, 128, 128), [128] * 3),
    ],
)
def test_every_colour_mode_gives_the_colour_that_one_sees(tmp_path, name, mode, colour, expected):
    pixels = ImageFiles([draw(tmp_path / name, colour, mode)]).read((3, 2, 2))
    assert pixels[0, :, 0, 0].tolist() == expected


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.uint8([[1, 2], [3, 4]])).save(path := tmp_path / "a.png", exif=exif)
    assert ImageFiles([path]).read((1, 2, 2)).tolist() == [[[[3, 1], [4, 2]]]]


def test_a_damaged_image_is_named(folder):
    (folder / "cat" / "bad.jpg").write_text("not an image")
    with pytest.raises(InputError, match=r"cannot read the image .*bad\.jpg"):
        load(folder)


@pytest.mark.parametrize(
    ("names", "message"),
    [(["loose.png"], "is in no class's folder"), (["train/1.png", "test/1.png"], "test_path")],
)
def test_another_layout_is_refused(folder, names, message):
    for name in names:
        draw(folder / name)
    with pytest.raises(InputError, match=message):
        load(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_folder_name_that_is_not_utf_8_is_a_class_all_the_same(folder):
    (folder / "cat").rename(folder / os.fsdecode(b"caf\xe9"))
    assert load(folder).classes == [r"caf\xe9", "dog"]
