import itertools

import pytest

from anyview.action.data.figures import draw_clip
from anyview.cli.action.train import train
from anyview.media.video import write_video


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """train.csv: two actions from the front. test.csv: other actors, from the front and the side."""
    folder = tmp_path_factory.mktemp("clips")
    for name, cameras, actors in [("train", ["front"], range(10)), ("test", ["front", "side"], range(9, 13))]:
        rows = ["path,label,camera,subject"]
        for action, camera, actor in itertools.product(["squat", "wave"], cameras, actors):
            write_video(folder / f"{action}-{camera}-{actor}.mp4", draw_clip(action, camera, actor), 12)
            rows.append(f"{action}-{camera}-{actor}.mp4,{action},{camera},p{actor}")
        (folder / f"{name}.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="session")
def model(clips, tmp_path_factory):
    """A model of whole frames."""
    folder = tmp_path_factory.mktemp("model")
    train(clips / "train.csv", folder, steps=100, batch_size=8, whole_frames=True)
    return folder
