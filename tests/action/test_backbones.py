import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional as F
from transformers import Dinov2Config, Dinov2Model

import anyview
from anyview.action.inputs.architecture import Architecture
from anyview.action.inputs.backbones import pretrained_classifier
from anyview.nn.action.video_resnet import VideoResNet


def wanted(view_layer):
    return Architecture(
        classes=2,
        input="motion",
        view_layer=view_layer,
        cameras=2,
        after_block=3,
        depth=10,
        width=8,
        frames=4,
        size=64,
    )


def image_resnet18(w, x):
    """The image network's features, written out from its weights."""

    def conv(x, name, norm, stride=1):
        x = F.conv2d(x, w[f"{name}.weight"], None, stride, w[f"{name}.weight"].shape[-1] // 2)
        return F.batch_norm(
            x, *(w[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        )

    x = F.max_pool2d(conv(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage, unit in np.ndindex(4, 2):
        at, stride = f"layer{stage + 1}.{unit}", 2 if stage and not unit else 1
        shortcut = conv(x, f"{at}.downsample.0", f"{at}.downsample.1", 2) if stride == 2 else x
        x = (
            conv(conv(x, f"{at}.conv1", f"{at}.bn1", stride).relu(), f"{at}.conv2", f"{at}.bn2") + shortcut
        ).relu()
    return x.mean((2, 3))


@pytest.mark.parametrize("view_layer", ["none", "paper", "ring"])
def test_a_resnet_starts_out_as_the_image_network(tmp_path, view_layer):
    torch.manual_seed(0)
    weights = VideoResNet(classes=2, depth=18).state_dict()
    weights = {
        key: value for key, value in weights.items() if "temporal" not in key and "classifier" not in key
    }
    save_file({**weights, "fc.bias": torch.zeros(1000)}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18"}))
    body, picture = (
        pretrained_classifier(str(tmp_path), wanted(view_layer)).body.eval(),
        torch.randn(1, 3, 64, 64),
    )
    logits, _ = body(picture[:, :, None].expand(-1, -1, 4, -1, -1))
    torch.testing.assert_close(logits, body.classifier(image_resnet18(weights, picture)))

    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet50"}))
    with pytest.raises(anyview.AnyviewError, match="do not fit"):
        pretrained_classifier(str(tmp_path), wanted(view_layer))


def test_a_dinov2_model_trains_and_then_needs_no_backbone_folder(run, clips, tmp_path):
    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=56)
    Dinov2Model(config).save_pretrained(tmp_path / "dino")
    assert (
        run(
            "action",
            "train",
            "--whole-frames",
            clips / "train.csv",
            "--out",
            tmp_path / "m",
            "--backbone",
            tmp_path / "dino",
            "--steps",
            2,
        )[0]
        == 0
    )
    (tmp_path / "dino/model.safetensors").unlink()
    prediction = anyview.action.predict(tmp_path / "m", clips / "squat-side-9.mp4")
    assert sum(prediction.probabilities.values()) == pytest.approx(1)
    for name in ("num_hidden_layers", "hidden_size"):
        (tmp_path / "m/backbone/config.json").write_text(json.dumps(config.to_dict() | {name: 10**6}))
        with pytest.raises(anyview.AnyviewError, match="declares more"):
            anyview.action.load_model(tmp_path / "m")
    status, _, err = run(
        "action", "train", clips / "train.csv", "--out", tmp_path / "n", "--backbone", tmp_path / "dino"
    )
    assert status == 2
    assert "model.safetensors" in err
