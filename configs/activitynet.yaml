# The classic BMN setting: each video is one window of 100 steps.
recipe: stock
max_tiou: 0.95
skip_missing: true
windows:
  rule: whole
  train_stride: null
  test_stride: null
train:
  epochs: 9
  drop_after_steps: []
  epoch_factors: [1, 1, 1, 1, 1, 1, 1, 0.1]
decode: &decode
  limits: [0.5, 0.9]
  per_video: false
checkpoint_decode: *decode
