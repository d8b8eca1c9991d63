c_api_layers += static_library(
  'c_api_files',
  'file_ops.cpp',
  'whole_files.cpp',
  dependencies: c_api,
  kwargs: layer_options,
)
