protoc = find_program('protoc')
schema_sources = []
schema_headers = []
# All are for protobuf's lite runtime. The full one keeps a list of schemas for the whole process,
# and would abort one that loads both libtroupe and libtensorflow.
foreach name : ['troupe_c_api', 'troupe_config', 'troupe_graph', 'troupe_rpc', 'troupe_saved_model', 'troupe_wire', 'troupe_xla']
  generated = custom_target(
    input: 'schemas' / name + '.proto',
    output: ['@BASENAME@.pb.cc', '@BASENAME@.pb.h'],
    depend_files: ['schemas/troupe_graph.proto', 'schemas/troupe_wire.proto'],
    command: [
      protoc,
      '--proto_path=' + meson.current_source_dir() / 'schemas',
      '--cpp_out=@OUTDIR@',
      name + '.proto',
    ],
  )
  schema_sources += generated[0]
  schema_headers += generated[1]
endforeach

# The text format needs the descriptors that lite messages lack.
model_descriptors = custom_target(
  input: 'schemas/troupe_saved_model.proto',
  output: 'model_descriptors.pb',
  depend_files: 'schemas/troupe_graph.proto',
  command: [
    protoc,
    '--proto_path=' + meson.current_source_dir() / 'schemas',
    '--include_imports',
    '--descriptor_set_out=@OUTPUT@',
    '@PLAINNAME@',
  ],
)
model_descriptors = custom_target(
  input: model_descriptors,
  output: 'model_descriptors.inc',
  command: ['sh', '-c', 'od -An -v -td1 | sed -E "s/[0-9]+/&,/g"'],
  feed: true,
  capture: true,
)

# Only the targets that read or write files and wires take this, so kernels never see protobuf.
schemas = declare_dependency(
  sources: schema_headers,
  compile_args: ['-isystem', meson.current_build_dir()],
  dependencies: dependency('protobuf'),
)

messages_api = include_directories('include')
messages = declare_dependency(include_directories: [root, messages_api], dependencies: fmt)

# protoc gives each file's private arrays the same names, so they cannot share a unity file.
layers += static_library(
  'schemas',
  schema_sources,
  dependencies: schemas,
  kwargs: layer_options + {'override_options': 'unity=off'},
)

layers += static_library(
  'messages',
  'codecs/example_codec.cpp',
  'codecs/json_example_codec.cpp',
  'codecs/metadata_codec.cpp',
  'codecs/packet_codec.cpp',
  'codecs/schema_codec.cpp',
  'codecs/tensor_codec.cpp',
  'codecs/wire_codec.cpp',
  'codecs/xla_codec.cpp',
  'core/address.cpp',
  'core/attributes.cpp',
  'core/buffer.cpp',
  'core/device_name.cpp',
  'core/digest.cpp',
  'core/dtype.cpp',
  'core/half.cpp',
  'core/memory_budget.cpp',
  'core/shape.cpp',
  'core/step_container.cpp',
  'core/tensor.cpp',
  'core/tensor_text.cpp',
  'graph/fingerprint.cpp',
  'graph/graph.cpp',
  'support/cgroup_limits.cpp',
  'support/future.cpp',
  'support/process_limits.cpp',
  'support/random_token.cpp',
  'support/status.cpp',
  'support/unique_fd.cpp',
  dependencies: [
    messages,
    schemas,
    dependency('libcrypto'),
    dependency('libxxhash').partial_dependency(compile_args: true),
  ],
  kwargs: layer_options,
)

install_subdir('include/troupe', install_dir: get_option('includedir'))
