# One training step of ResNet-18 at 224x224 and a batch of 32: its 20 convolutions, 11 of them
# distinct, in all three directions and on both APIs. The setting is PyTorch's usual one for
# speed: autocast to fp16, and torch.channels_last.
name: training
api: [legacy, graph]
direction: [forward, backward_data, backward_filter]
# Each direction takes the legacy algorithms that it has. The legacy `find` tries the others too.
algorithms: [heuristic, find, IMPLICIT_GEMM, IMPLICIT_PRECOMP_GEMM, ALGO_0, ALGO_1, ALGO_3]
workspace: required
precision: fp16
layout: NHWC
batch: 32
sequence: [conv]
duration: 150ms
warmup: 30ms

layers:
  - name: stem
    input: 1x3x224x224
    filters: 64
    kernel: 7
    stride: 2
    pad: 3
    direction: [forward, backward_filter] # Nothing needs the gradient of the image.

  - {name: stage1-3x3, input: 1x64x56x56, filters: 64, kernel: 3, pad: 1, count: 4}

  - {name: stage2-down, input: 1x64x56x56, filters: 128, kernel: 3, stride: 2, pad: 1}
  - {name: stage2-shortcut, input: 1x64x56x56, filters: 128, kernel: 1, stride: 2}
  - {name: stage2-3x3, input: 1x128x28x28, filters: 128, kernel: 3, pad: 1, count: 3}

  - {name: stage3-down, input: 1x128x28x28, filters: 256, kernel: 3, stride: 2, pad: 1}
  - {name: stage3-shortcut, input: 1x128x28x28, filters: 256, kernel: 1, stride: 2}
  - {name: stage3-3x3, input: 1x256x14x14, filters: 256, kernel: 3, pad: 1, count: 3}

  - {name: stage4-down, input: 1x256x14x14, filters: 512, kernel: 3, stride: 2, pad: 1}
  - {name: stage4-shortcut, input: 1x256x14x14, filters: 512, kernel: 1, stride: 2}
  - {name: stage4-3x3, input: 1x512x7x7, filters: 512, kernel: 3, pad: 1, count: 3}
