# The code's VGG-16 settings are the same as UCF101's. For the paper's start from the UCF101
# temporal stream, set temporal.weights to that run's train/temporal/best.npz.
recipe: ucf101
