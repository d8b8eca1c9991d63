c_api_headers = include_directories('include')
c_api = declare_dependency(
  include_directories: c_api_headers,
  compile_args: '-DTROUPE_BUILDING_C_API',
  dependencies: [runtime, schemas, caf],
)

c_api_layers = []
foreach folder : ['core', 'graph', 'shapes', 'building', 'functions', 'files', 'session', 'eager']
  subdir(folder)
endforeach

wheel_symbols = custom_target(
  input: c_api_layers,
  output: 'wheel_symbols.c',
  command: [find_program('write_wheel_symbols'), '@INPUT@'],
  capture: true,
)

# Laid out like libtensorflow's tarball, and on no search path, so that it shadows no real one.
c_api_prefix = get_option('libdir') / 'troupe/tensorflow'

# It holds the runtime itself instead of needing libtroupe, so that it is one file to swap.
library_tensorflow = shared_library(
  'tensorflow',
  wheel_symbols,
  link_whole: c_api_layers,
  link_with: [layers, cuda_layer],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    # Its own calls must not reach another libtensorflow of the same process.
    '-Wl,-Bsymbolic-functions',
    # Its threads may outlive a dlclose.
    '-Wl,-z,nodelete',
    '-Wl,--gc-sections',
  ],
  link_depends: 'exports.map',
  link_language: 'cpp',
  override_options: 'unity=off',
  soversion: 2,
  install: true,
  install_dir: c_api_prefix / 'lib',
)
tensorflow_dep = declare_dependency(include_directories: c_api_headers, link_with: library_tensorflow)

# The other names under which programs link and load TensorFlow.
foreach name : ['libtensorflow_framework', 'libtensorflow_cc']
  foreach link : [name + '.so', name + '.so.2']
    run_command('ln', '-sf', 'libtensorflow.so.2', meson.current_build_dir() / link, check: true)
    install_symlink(link, pointing_to: 'libtensorflow.so.2', install_dir: c_api_prefix / 'lib')
  endforeach
endforeach

install_subdir('include', install_dir: c_api_prefix)
install_data('tensorflow.pc', install_dir: c_api_prefix / 'lib/pkgconfig')
