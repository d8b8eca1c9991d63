layers += static_library(
  'data',
  'row_order.cpp',
  dependencies: [runtime, threads, dependency('libcrypto')],
  kwargs: layer_options,
)
