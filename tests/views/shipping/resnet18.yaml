# ResNet-18's 20 convolutions at batch 1, which have 11 distinct shapes.
name: resnet18
layers:
  - {name: conv1, input: 1x3x224x224, filters: 64, kernel: 7, stride: 2, pad: 3}
  - {name: layer1.0.conv1, input: 1x64x56x56, filters: 64, kernel: 3, pad: 1, count: 4}
  - {name: layer2.0.conv1, input: 1x64x56x56, filters: 128, kernel: 3, stride: 2, pad: 1}
  - {name: layer2.0.conv2, input: 1x128x28x28, filters: 128, kernel: 3, pad: 1, count: 3}
  - {name: layer2.0.downsample.0, input: 1x64x56x56, filters: 128, kernel: 1, stride: 2}
  - {name: layer3.0.conv1, input: 1x128x28x28, filters: 256, kernel: 3, stride: 2, pad: 1}
  - {name: layer3.0.conv2, input: 1x256x14x14, filters: 256, kernel: 3, pad: 1, count: 3}
  - {name: layer3.0.downsample.0, input: 1x128x28x28, filters: 256, kernel: 1, stride: 2}
  - {name: layer4.0.conv1, input: 1x256x14x14, filters: 512, kernel: 3, stride: 2, pad: 1}
  - {name: layer4.0.conv2, input: 1x512x7x7, filters: 512, kernel: 3, pad: 1, count: 3}
  - {name: layer4.0.downsample.0, input: 1x256x14x14, filters: 512, kernel: 1, stride: 2}
