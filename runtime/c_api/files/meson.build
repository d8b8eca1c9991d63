c_api_layers += static_library(
  'c_api_files',
  'checkpoint_files.cpp',
  'file_ops.cpp',
  'paths.cpp',
  'saver_ops.cpp',
  'temporary_file.cpp',
  'whole_files.cpp',
  dependencies: c_api,
  kwargs: layer_options,
)
