c_api_headers = include_directories('include')
c_api = declare_dependency(
  include_directories: c_api_headers,
  compile_args: '-DTROUPE_BUILDING_C_API',
  dependencies: [runtime, schemas, caf],
)

c_api_layers = []
foreach folder : ['core', 'graph', 'shapes', 'functions', 'files', 'session', 'eager']
  subdir(folder)
endforeach

# It holds the runtime itself instead of needing libtroupe, so that it is one file to swap.
library_tensorflow = shared_library(
  'tensorflow',
  link_whole: c_api_layers,
  link_with: [layers, cuda_layer],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  soversion: 2,
)
tensorflow_dep = declare_dependency(include_directories: c_api_headers, link_with: library_tensorflow)
