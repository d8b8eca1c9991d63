c_api_headers = include_directories('include')

c_api_layer = static_library(
  'c_api',
  'building/attribute_setters.cpp',
  'building/description.cpp',
  'core/buffer.cpp',
  'core/config.cpp',
  'core/device_list.cpp',
  'core/status.cpp',
  'core/strings.cpp',
  'core/tensor.cpp',
  'eager/attributes.cpp',
  'eager/cancellation.cpp',
  'eager/cluster.cpp',
  'eager/context.cpp',
  'eager/device_names.cpp',
  'eager/execute.cpp',
  'eager/executor.cpp',
  'eager/functions.cpp',
  'eager/handle.cpp',
  'eager/op.cpp',
  'eager/signature.cpp',
  'files/checkpoint_files.cpp',
  'files/file_ops.cpp',
  'files/paths.cpp',
  'files/saver_ops.cpp',
  'files/temporary_file.cpp',
  'files/whole_files.cpp',
  'functions/experimental.cpp',
  'functions/function.cpp',
  'functions/graph_functions.cpp',
  'functions/graph_to_function.cpp',
  'functions/local_names.cpp',
  'functions/op_registry.cpp',
  'functions/unimplemented.cpp',
  'graph/attribute_getters.cpp',
  'graph/attribute_kind.cpp',
  'graph/graph.cpp',
  'graph/graph_edit.cpp',
  'graph/import.cpp',
  'graph/import_names.cpp',
  'graph/import_options.cpp',
  'graph/library.cpp',
  'graph/missing_ops.cpp',
  'graph/op_lookup.cpp',
  'graph/operation.cpp',
  'graph/signature.cpp',
  'session/direct_session.cpp',
  'session/endpoints.cpp',
  'session/session.cpp',
  'session/session_state.cpp',
  'shapes/function_body.cpp',
  'shapes/shape_refiner.cpp',
  'shapes/shapes.cpp',
  cpp_args: '-DTROUPE_BUILDING_C_API',
  include_directories: c_api_headers,
  dependencies: [runtime, schemas, caf],
  link_with: partial_shapes,
  kwargs: layer_options,
)

wheel_symbols = custom_target(
  input: c_api_layer,
  output: 'wheel_symbols.c',
  command: [find_program('write_wheel_symbols'), '@INPUT@'],
  capture: true,
)

# Laid out like libtensorflow's tarball, and on no search path, so that it shadows no real one.
c_api_prefix = get_option('libdir') / 'troupe/tensorflow'

# It holds the runtime itself instead of needing libtroupe, so that it is one file to swap.
library_tensorflow = shared_library(
  'tensorflow',
  'lasting_statics.c',
  wheel_symbols,
  link_whole: c_api_layer,
  link_with: [layers, cuda_layer],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    # Its own calls must not reach another libtensorflow of the same process.
    '-Wl,-Bsymbolic-functions',
    # Its threads may outlive a dlclose.
    '-Wl,-z,nodelete',
    # See lasting_statics.c.
    '-Wl,--wrap=__cxa_atexit',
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
