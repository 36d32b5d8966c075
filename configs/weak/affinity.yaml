# The paper's snippet-affinity model, sized to your data.
network:
  kind: affinity
  hidden: 128
  dropout: 0.6
train:
  method: adam
  batch_size: 10
  learning_rate: 0.015
  weight_decay: 0.05
  clip_norm: null
