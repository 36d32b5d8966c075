# PaddleVideo's BMN on half-overlapping windows, with one more soft-NMS over each video.
refit: false
windows:
  rule: sliding
  length: 100
  durations: 100
  frames_per_step: 1
  train_stride: 50
  test_stride: 50
  seamless: false
network:
  base: stock
  tem: stock
  hidden: 256
  dilations: [1, 2, 4, 8, 16]
  dropout: 0.2
  match_channels: 128
  match_samples: 32
  match_hidden: 512
  map_channels: 128
  map_convs: 2
  duration_codes: 1
  score: product
  normalize: none
  classes: false
train:
  method: adam
  epochs: 18
  batch_size: 16
  learning_rate: 0.001
  schedule: steps
  drop_after_steps: [4200]
  weight_decay: 0.0001
  beta2: 0.999
  clip_norm: null
  feature_noise: 0
  stretch: 1
decode: &decode
  method: soft_nms
  overlap: iou
  per_window: true
  per_video: true
  sharpness: 6
  confidence: 3
  calibrated: false
  row_sharing: 0
checkpoint_decode: *decode
