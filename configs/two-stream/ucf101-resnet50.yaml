# The code's ResNet streams, which it does not fuse beyond averaging their logits.
recipe: ucf101
spatial:
  backbone: resnet50
  dropout: 0
  frozen: stages
  frozen_epochs: 2
  batch_size: 256
  epochs: 11
  learning_rate: 0.01
  epoch_factors: [1, 1, 1, 1, 1, 0.1, 0.1, 0.1, 0.01]
temporal:
  backbone: resnet50
  dropout: 0.8
  epochs: 4
  learning_rate: 0.01
  epoch_factors: [1, 0.1, 0.01, 0.001]
fusion:
  join: late
