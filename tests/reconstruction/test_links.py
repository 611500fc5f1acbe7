import numpy as np
from overlays import caption
from PIL import Image, ImageOps
from rooms import view
from skimage import data

import anyview


def test_neither_an_overlay_nor_a_mirror_links_photos(tmp_path):
    pictures = {"a": view(0), "b": view(1), "mirrored": ImageOps.mirror(view(0))}
    pictures |= {
        name: Image.fromarray(getattr(data, name)()).resize((400, 300)) for name in ("camera", "rocket")
    }
    (tmp_path / "photos").mkdir()
    for name, picture in pictures.items():
        Image.fromarray(caption(np.array(picture.convert("L")))).save(tmp_path / f"photos/{name}.png")
    assert anyview.collect(tmp_path / "photos", tmp_path / "run", workers=2).groups == [["a.png", "b.png"]]
