c_api_probe = executable(
  'c_api_probe',
  'probe/building.c',
  'probe/eager.c',
  'probe/eager_calls.c',
  'probe/eager_executors.c',
  'probe/eager_functions.c',
  'probe/eager_ops.c',
  'probe/eager_resources.c',
  'probe/files.c',
  'probe/functions.c',
  'probe/graph_attributes.c',
  'probe/graph_imports.c',
  'probe/graphs.c',
  'probe/models.c',
  'probe/notation.c',
  'probe/probe.c',
  'probe/proto_text.c',
  'probe/running.c',
  'probe/savers.c',
  'probe/sessions.c',
  'probe/shapes.c',
  'probe/tensors.c',
  dependencies: [tensorflow_dep, threads],
  link_language: 'cpp',
  override_options: ['optimization=0', 'unity=off'],
)

test(
  'c_api transcripts',
  pytest_python,
  args: ['-m', 'pytest', meson.current_source_dir()],
  env: {'TROUPE_PROBE': c_api_probe.full_path()},
  depends: c_api_probe,
  timeout: 600,
)

# What has no counterpart in TensorFlow, or departs from it on purpose.
c_api_tests = executable(
  'c_api_tests',
  'main.cpp',
  'files_test.cpp',
  'eager_cluster_test.cpp',
  'eager_test.cpp',
  'functions_test.cpp',
  'session_test.cpp',
  'shapes_test.cpp',
  'graph_test.cpp',
  dependencies: [tensorflow_dep, threads],
  include_directories: root,
  link_with: fixture,
  kwargs: test_options,
)
test('c_api', c_api_tests, env: {'TROUPE': program.full_path()}, depends: program, timeout: 600)
