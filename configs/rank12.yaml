# The contest's twelfth place: windows that keep actions whole, a dual-branch TEM, DIoU soft-NMS.
recipe: stock
windows:
  rule: grouped
  train_stride: null
  test_stride: null
network:
  tem: dual
decode: &decode
  overlap: diou
  per_video: false
checkpoint_decode: *decode
