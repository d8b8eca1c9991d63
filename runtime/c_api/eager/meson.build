c_api_layers += static_library(
  'c_api_eager',
  'attributes.cpp',
  'cancellation.cpp',
  'cluster.cpp',
  'context.cpp',
  'device_names.cpp',
  'execute.cpp',
  'executor.cpp',
  'handle.cpp',
  'op.cpp',
  dependencies: c_api,
  kwargs: layer_options,
)
