c_api_layers += static_library(
  'c_api_shapes',
  'function_body.cpp',
  'shape_refiner.cpp',
  'shapes.cpp',
  link_with: partial_shapes,
  dependencies: c_api,
  kwargs: layer_options,
)
