c_api_layers += static_library(
  'c_api_session',
  'direct_session.cpp',
  'endpoints.cpp',
  'session.cpp',
  'session_state.cpp',
  dependencies: c_api,
  kwargs: layer_options,
)
