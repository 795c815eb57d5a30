"""Exports the tiny models in this folder. Needs torch, onnx and onnxscript; the tests do not.

    python tests/importers/exported/generate.py

`expected.json` holds the convolutions that PyTorch itself ran, seen by hooks on its modules.
"""

import json
from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).parent


class Detector(nn.Module):
    """Repeats, groups, and shapes that the graph computes: a chunk, a pad and an upsampling."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, stride=2, padding=1)
        self.blocks = nn.Sequential(*(nn.Conv2d(4, 4, 3, padding=1) for _ in range(3)))
        self.depthwise = nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8)
        self.tall = nn.Conv2d(8, 4, (5, 1), padding=(2, 0), groups=2)
        self.up = nn.ConvTranspose2d(4, 4, 2, stride=2)
        self.head = nn.Conv2d(4, 2, 1)

    def forward(self, images):
        left, right = self.stem(images).relu().chunk(2, dim=1)
        x = self.depthwise(torch.cat([left, self.blocks(right)], dim=1))
        x = self.tall(functional.pad(x, (0, 1, 0, 1)))
        return self.head(functional.interpolate(self.up(x), scale_factor=2))


class Audio(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv1d(2, 4, 5, stride=2, padding=2)
        self.same = nn.Conv1d(4, 4, 3, padding="same")

    def forward(self, samples):
        return self.same(self.down(samples))


def video():
    return nn.Sequential(nn.Conv3d(2, 4, (3, 1, 1), padding=(1, 0, 0)), nn.Conv3d(4, 2, 3)).half()


def convolutions_run(model, shape):
    seen = []

    def note(layer, inputs, output):
        sizes = {"input": inputs[0].shape, "filter": layer.weight.shape, "output": output.shape}
        seen.append({name: list(each) for name, each in sizes.items()})

    forward = [
        each for each in model.modules() if isinstance(each, nn.Conv1d | nn.Conv2d | nn.Conv3d)
    ]
    hooks = [layer.register_forward_hook(note) for layer in forward]
    model(example(model, shape))
    for hook in hooks:
        hook.remove()
    return seen


def example(model, shape):
    return torch.zeros(shape, dtype=next(model.parameters()).dtype)


def export(name, model, shape, **options):
    path = FOLDER / f"{name}.onnx"
    torch.onnx.export(model.eval(), (example(model, shape),), path, input_names=["x"], **options)
    saved = onnx.load(path, load_external_data=False)
    graph = saved.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    path.write_bytes(saved.SerializeToString())
    path.with_suffix(".onnx.data").unlink(missing_ok=True)  # An import must do without it.


def main():
    torch.manual_seed(0)
    exported, other = (2, 3, 16, 24), (4, 3, 32, 20)
    symbols = {0: "batch", 2: "height", 3: "width"}
    export("traced", Detector(), exported, dynamo=False)
    export("traced_dynamic", Detector(), exported, dynamo=False, dynamic_axes={"x": symbols})
    export("dynamo", Detector(), exported, dynamo=True, external_data=True)
    export("dynamo_dynamic", Detector(), exported, dynamo=True, dynamic_shapes=[symbols])
    export("audio", Audio(), (1, 2, 64), dynamo=False)
    export("functions", Audio(), (1, 2, 64), dynamo=False, export_modules_as_functions={Audio})
    export("video", video(), (1, 2, 4, 6, 8), dynamo=True)
    expected = {
        "detector": convolutions_run(Detector(), exported),
        "detector_resized": convolutions_run(Detector(), other),
        "audio": convolutions_run(Audio(), (1, 2, 64)),
        "video": convolutions_run(video(), (1, 2, 4, 6, 8)),
    }
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
