c_api_layers += static_library(
  'c_api_building',
  'attribute_setters.cpp',
  'description.cpp',
  dependencies: c_api,
  kwargs: layer_options,
)
