# Layers that people have publicly reported as slow or wrong with some cuDNN. Run it before and
# after an upgrade, and compare. They form no network. "Assumed" marks what a report did not give.
# bench has not confirmed the reports on a GPU.
name: regressions
algorithms: [all, heuristic]
workspace: 256MiB
precision: tf32
sequence: [conv]
duration: 150ms
warmup: 30ms

layers:
  # On a Xavier, narrower types made this first layer slower.
  # forums.developer.nvidia.com/t/214850
  - name: camera-stem
    input: 1x3x1208x1920
    filters: 32
    kernel: 5
    stride: 2
    pad: 2
    precision: [fp32, fp16, fp16-true, int8]

  # On a Nano, 64 groups took several times as long as one. The 3x3 filter is assumed.
  # forums.developer.nvidia.com/t/111677
  - name: depthwise-or-dense
    input: 1x64x56x56
    filters: 64
    kernel: 3
    pad: 1
    grid: {groups: [1, 64]}
    precision: [fp32, fp16]
    layout: [NCHW, NHWC]

  # A detector's first layers, which slowed down with cuDNN 8.0 on a Nano. The padding is assumed.
  # github.com/AlexeyAB/darknet/issues/6136
  - name: detector-stem
    input: 1x1x416x416
    kernel: 3
    pad: 1
    precision: fp32
    grid:
      - {channels: 1, size: 416, filters: 32, stride: 2}
      - {channels: 32, size: 208, filters: 64, stride: 2}
      - {channels: 64, size: 104, filters: 64, stride: 1}

  # An upgrade made the heuristic's pick for this very wide filter far slower.
  # github.com/pytorch/pytorch/issues/146096
  - name: wide-filter
    input: 75x1x572x572
    filters: 1
    kernel: 51
    workspace: 2GiB
    timeout: 10min

  # The quick algorithms did not fit under a small cap on workspace. The padding is assumed.
  # github.com/sonots/cumo/pull/502
  - name: capped-workspace
    input: 32x64x56x56
    filters: 64
    kernel: 3
    pad: 1
    precision: [tf32, fp16, bf16]
    workspace: [8MiB, 256MiB]

  # Two runtimes differed in how they made this layer 2-D, and in the workspace that they allowed.
  # github.com/microsoft/onnxruntime/issues/7212
  - name: speech-1d
    input: 32x64x1664
    filters: 256
    kernel: 11
    stride: 2
    pad: 5
    precision: fp16
    embedding: [1xL, Lx1]
    workspace: [32MiB, 256MiB]

  # With two groups in NCHW, nearly all the time went into changing the layout.
  # github.com/pytorch/pytorch/issues/54324
  - name: grouped-transposes
    input: 1x64x998x998
    filters: 64
    kernel: 3
    pad: 1
    groups: 2
    precision: fp16
    layout: [NCHW, NHWC]

  # cuDNN 7.6.5 computed this wrongly. The output check would show it.
  # github.com/pytorch/pytorch/issues/40275
  - {name: wrong-3d, input: 1x8x5x7x13, filters: 8, kernel: 3x1x1, pad: [1, 0, 0], precision: fp16}

  # The algorithm that cuDNN's search chose would not run unless the filters came in eights.
  # forums.developer.nvidia.com/t/57827
  - name: odd-filters
    input: 256x128x19x19
    kernel: 3
    pad: 1
    grid: [{filters: [1, 8, 9]}, {filters: 8, groups: 4}]
    algorithms: [heuristic, find]
    precision: fp16
    layout: NHWC

  # Fusing the bias paid off with one algorithm only. The shape, from Darknet-19, is assumed.
  # github.com/davisking/dlib/pull/2839
  - name: fused-bias
    input: 1x128x28x28
    filters: 256
    kernel: 3
    pad: 1
    sequence: [[conv, bias, relu], [conv_bias_relu], [conv, bias], [conv_bias]]
    cache: [warm, cold] # The report timed whole networks, whose weights outgrow the cache.

  # The wide filter again, through the graph API, which is where PyTorch met the slow pick.
  # github.com/pytorch/pytorch/issues/146096
  - name: wide-filter-engines
    input: 75x1x572x572
    filters: 1
    kernel: 51
    api: graph
    algorithms: [heuristic, find]
    workspace: 2GiB
    timeout: 10min

  # With cuDNN 9.10.2, building the plans of depthwise layers added 1.5 s to a process's first
  # inference. Compare plan_ns and cold_ns. The shapes, from MobileNetV2, are assumed.
  # github.com/NVIDIA/cudnn-frontend/issues/1066
  - name: depthwise-plans
    input: 1x144x56x56
    groups: depthwise
    kernel: 3
    pad: 1
    grid: {stride: [1, 2]}
    api: graph
    algorithms: heuristic
    precision: fp16
    layout: [NCHW, NHWC]
    cold_start: true

  # Fetching and trying the heuristic's engines took most of a first convolution's time. Compare
  # heuristic_ns and plan_ns. The shape, from ResNet-50, is assumed.
  # github.com/pytorch/pytorch/pull/187212
  - name: heuristic-query
    input: 32x64x56x56
    filters: 64
    kernel: 3
    pad: 1
    api: graph
    algorithms: heuristic
