import pytest

from anyview.media.images import write_pixels


@pytest.fixture
def frames(photo, tmp_path, monkeypatch):
    """in/0.png to in/2.png in the working folder. Each shows the scene 30 px further right and 4 px down."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    crops = [photo[60 + 4 * n :, 150 + 30 * n :][:180, :240] for n in range(3)]
    for index, crop in enumerate(crops):
        write_pixels(tmp_path / f"in/{index}.png", crop)
    return crops
