c_api_layers += static_library(
  'c_api_functions',
  'experimental.cpp',
  'function.cpp',
  'graph_functions.cpp',
  'graph_to_function.cpp',
  'local_names.cpp',
  'op_registry.cpp',
  'unimplemented.cpp',
  dependencies: c_api,
  kwargs: layer_options,
)
