# The paper's settings for THUMOS14, with its code's decoding and scoring conventions.
recipe: affinity
fps: 1.5625 # one I3D snippet for every 16 frames at 25 fps
frames_per_snippet: 1
seed: 2
network:
  hidden: 2048
  dropout: 0.6
  intra: mix
  row_length: null
  normalize: none
train:
  epochs: 180
  steps_per_epoch: 20
  learning_rate: 0.00005
  schedule: steps
  weight_decay: 0.0005
  instance_weight: 0.2
  student_temperature: 0.2
decode:
  convention: published
  class_threshold: 0.1
  thresholds: [0.001, 0.039, 20]
  smoothing: 0
  overlap_limit: 0.45
