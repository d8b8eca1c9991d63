fuzz_targets = static_library(
  'fuzz_targets',
  'codec_targets.cpp',
  'data_targets.cpp',
  'file_targets.cpp',
  'image_targets.cpp',
  'link_targets.cpp',
  'targets.cpp',
  dependencies: [testing, schemas, dependency('zlib')],
  kwargs: test_options,
)

fuzz_tests = static_library(
  'fuzz_tests',
  'mutation_test.cpp',
  link_with: fuzz_targets,
  dependencies: testing,
  kwargs: test_options,
)

# `tools/dev fuzz` builds this. It leaves out the actors and the API, and so compiles the few
# sources that it needs from their libraries itself. Other builds list it only for clang-tidy.
is_fuzzing = '-fsanitize=fuzzer-no-link' in get_option('cpp_args')
executable(
  'fuzzer',
  'fuzzer.cpp',
  is_fuzzing ? files(
    '../../actors/collectives/signature.cpp',
    '../../actors/training/job_codec.cpp',
    '../../actors/training/state_receiver.cpp',
    '../support/check.cpp',
  ) : [],
  link_args: '-fsanitize=fuzzer',
  link_with: [fuzz_targets, fixture, links_layer, data_layer, formats_layer, device_layers],
  dependencies: [testing, caf, schemas],
  build_by_default: false,
  kwargs: test_options,
)
