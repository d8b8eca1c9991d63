c_api_layers += static_library(
  'c_api_core',
  'buffer.cpp',
  'config.cpp',
  'device_list.cpp',
  'status.cpp',
  'strings.cpp',
  'tensor.cpp',
  dependencies: c_api,
  kwargs: layer_options,
)
