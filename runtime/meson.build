runtime_api = include_directories('include')
runtime = declare_dependency(include_directories: runtime_api, dependencies: messages)

layers += static_library(
  'runtime',
  'context.cpp',
  'context_core.cpp',
  'formats/checkpoint.cpp',
  'formats/files.cpp',
  'formats/graph_import.cpp',
  'formats/idx.cpp',
  'formats/input_file.cpp',
  'formats/meta_graph.cpp',
  'formats/npy.cpp',
  'formats/restore.cpp',
  'function.cpp',
  'function_library.cpp',
  'group.cpp',
  'local_devices.cpp',
  'model.cpp',
  'node.cpp',
  'partition.cpp',
  'placement.cpp',
  'replica.cpp',
  'saved_model.cpp',
  dependencies: [
    runtime,
    schemas,
    dependency('libisal'),
    dependency('zlib'),
    cpp.find_library('leveldb', has_headers: 'leveldb/table.h'),
  ],
  kwargs: layer_options,
)

install_subdir('include/troupe', install_dir: get_option('includedir'))
