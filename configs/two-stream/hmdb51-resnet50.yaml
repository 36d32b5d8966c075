# The code's ResNet streams, with its shorter spatial schedule for HMDB51.
recipe: ucf101-resnet50
spatial:
  epochs: 5
  epoch_factors: [1, 1, 1, 0.1, 0.01]
