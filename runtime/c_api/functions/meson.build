c_api_layers += static_library(
  'c_api_functions',
  'function.cpp',
  dependencies: c_api,
  kwargs: layer_options,
)
