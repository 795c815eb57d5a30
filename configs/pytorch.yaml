# ResNet-50 inference as PyTorch runs it, through cuDNN's graph API, with the legacy API beside it.
# On the graph API, `heuristic` is cuDNN's pick under PyTorch's filters, and `find` is what
# torch.backends.cudnn.benchmark searches for. With --quick it is sized for five minutes on a board.
name: pytorch
api: [legacy, graph]
# Only the legacy API has the named algorithms. Its `find` also tries the two FFTs.
algorithms:
  [heuristic, find, IMPLICIT_GEMM, IMPLICIT_PRECOMP_GEMM, GEMM, WINOGRAD, WINOGRAD_NONFUSED]
workspace: required # PyTorch sets no limit.
precision: [tf32, fp16] # These are PyTorch's default and its autocast.
layout: [NCHW, NHWC] # NHWC is torch.channels_last.
sequence: [conv]
duration: 180ms
warmup: 30ms

layers:
  - {name: stem, input: 1x3x224x224, filters: 64, kernel: 7, stride: 2, pad: 3}

  - {name: stage1-entry, input: 1x64x56x56, filters: 64, kernel: 1}
  - {name: stage1-reduce, input: 1x256x56x56, filters: 64, kernel: 1, count: 2}
  - {name: stage1-3x3, input: 1x64x56x56, filters: 64, kernel: 3, pad: 1, count: 3}
  # Three expansions, and the shortcut, which has the same shape.
  - {name: stage1-expand, input: 1x64x56x56, filters: 256, kernel: 1, count: 4}

  - {name: stage2-entry, input: 1x256x56x56, filters: 128, kernel: 1}
  - {name: stage2-down, input: 1x128x56x56, filters: 128, kernel: 3, stride: 2, pad: 1}
  - {name: stage2-shortcut, input: 1x256x56x56, filters: 512, kernel: 1, stride: 2}
  - {name: stage2-reduce, input: 1x512x28x28, filters: 128, kernel: 1, count: 3}
  - {name: stage2-3x3, input: 1x128x28x28, filters: 128, kernel: 3, pad: 1, count: 3}
  - {name: stage2-expand, input: 1x128x28x28, filters: 512, kernel: 1, count: 4}

  - {name: stage3-entry, input: 1x512x28x28, filters: 256, kernel: 1}
  - {name: stage3-down, input: 1x256x28x28, filters: 256, kernel: 3, stride: 2, pad: 1}
  - {name: stage3-shortcut, input: 1x512x28x28, filters: 1024, kernel: 1, stride: 2}
  - {name: stage3-reduce, input: 1x1024x14x14, filters: 256, kernel: 1, count: 5}
  - {name: stage3-3x3, input: 1x256x14x14, filters: 256, kernel: 3, pad: 1, count: 5}
  - {name: stage3-expand, input: 1x256x14x14, filters: 1024, kernel: 1, count: 6}

  - {name: stage4-entry, input: 1x1024x14x14, filters: 512, kernel: 1}
  - {name: stage4-down, input: 1x512x14x14, filters: 512, kernel: 3, stride: 2, pad: 1}
  - {name: stage4-shortcut, input: 1x1024x14x14, filters: 2048, kernel: 1, stride: 2}
  - {name: stage4-reduce, input: 1x2048x7x7, filters: 512, kernel: 1, count: 2}
  - {name: stage4-3x3, input: 1x512x7x7, filters: 512, kernel: 3, pad: 1, count: 2}
  - {name: stage4-expand, input: 1x512x7x7, filters: 2048, kernel: 1, count: 3}
