# The paper's settings for ActivityNet 1.3. Its activation thresholds there are unpublished, so
# THUMOS14's stand in.
recipe: thumos14
skip_missing: true
tious: [0.5, 0.95, 0.05]
network:
  foreground_share: 0.9
  foreground_weight: 0.9
  memory_slots: 5
train:
  epochs: 100
  steps_per_epoch: null
  batch_size: 32
  learning_rate: 0.0001
decode:
  convention: plain
  overlap_limit: 0.9
