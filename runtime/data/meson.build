# The fuzzer links it by name.
data_layer = static_library(
  'data',
  'array_rows.cpp',
  'data_files.cpp',
  'dataset.cpp',
  'digests.cpp',
  'example_rows.cpp',
  'file_set.cpp',
  'image_folder.cpp',
  'images.cpp',
  'record_files.cpp',
  'row_order.cpp',
  'row_source.cpp',
  'scratch_file.cpp',
  'sources.cpp',
  dependencies: [runtime, threads, dependency('libcrypto')],
  kwargs: layer_options,
)
layers += data_layer
