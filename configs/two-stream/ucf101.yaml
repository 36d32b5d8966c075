# The paper's best model, with its code's settings: two VGG-16s, joined by Conv3D and 3D pooling.
fps: null
flips: true
flow: {method: tvl1, side: 256}
views: {crops: paper, steady_flow: false, test: whole, test_samples: 25, test_groups: 10}
spatial:
  backbone: vgg16
  depth: 5
  size: 224
  head: published
  dropout: 0.85
  frozen: all_but_classifier
  frozen_epochs: 3
  samples: 1
  label_smoothing: 0
  method: sgd
  schedule: steps
  weight_decay: 0.0005
  clip_norm: null
  batch_size: 128
  passes: 10
  epochs: 12
  learning_rate: 0.001
  epoch_factors: [1, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.05, 0.05, 0.005]
temporal:
  backbone: vgg16
  depth: 5
  size: 224
  head: published
  dropout: 0.9
  frozen_epochs: 0
  samples: 1
  label_smoothing: 0
  method: sgd
  schedule: steps
  weight_decay: 0.0005
  clip_norm: null
  batch_size: 128
  passes: 100
  epochs: 16
  learning_rate: 0.0005
  epoch_factors: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.01]
fusion:
  join: conv3d
  into: spatial
  other_head: trained
  start: [0.25, 0.75]
  samples: 5
  strides: [5, 15]
  dropout: 0.85
  label_smoothing: 0
  method: sgd
  schedule: steps
  weight_decay: 0.0005
  clip_norm: null
  batch_size: 96
  clips_at_once: 2
  passes: 10
  epochs: 5
  learning_rate: 0.001
  epoch_factors: [1, 1, 0.1, 0.01, 0.001]
