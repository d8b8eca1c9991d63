devices_api = include_directories('include')
install_subdir('include/troupe', install_dir: get_option('includedir'))

eigen = dependency('eigen3', include_type: 'system')
subdir('cpu')
subdir('ops')
subdir('plan')
subdir('shapes')

layers += static_library(
  'devices',
  'common/buffer_pool.cpp',
  'common/pipeline_base.cpp',
  'common/resize_sampling.cpp',
  'common/strided_copy.cpp',
  'core/custom_call.cpp',
  'core/device.cpp',
  'core/device_stream.cpp',
  'core/shared_constants.cpp',
  'core/variable_storage.cpp',
  cpu_sources,
  op_sources,
  plan_sources,
  include_directories: devices_api,
  link_whole: inner_loops + image_formats,
  dependencies: [
    messages,
    eigen,
    dependency('openmp'),
    dependency('libhwy'),
    dependency('re2'),
    dependency('kissfft-float'),
    dependency('zlib'),
    cpp.find_library('farmhash', has_headers: 'farmhash.h'),
    cpp.find_library('highwayhash', has_headers: 'highwayhash/c_bindings.h'),
    cpp.find_library('icuuc', has_headers: 'unicode/ucnv.h'),
    cpp.find_library('crypto', has_headers: 'openssl/evp.h'),
    cpp.find_library('dnnl', has_headers: 'oneapi/dnnl/dnnl.hpp'),
  ],
  kwargs: layer_options,
)

subdir('cuda')
