# Debian 13's doctest ships no pkg-config file.
cpp.has_header('doctest/doctest.h', required: true)
testing = declare_dependency(dependencies: [runtime, threads])
sanitizer = get_option('b_sanitize')

# Apart, so that ccache serves the rest to a checkout in any folder.
fixture = static_library(
  'fixture',
  'support/fixture.cpp',
  cpp_args: '-DTROUPE_FIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'),
  dependencies: testing,
)

support = static_library(
  'support',
  'support/check.cpp',
  'support/graph_runner.cpp',
  'support/imported_graphs.cpp',
  'support/large_kernels.cpp',
  'support/models.cpp',
  'support/node_process.cpp',
  'support/op_cases.cpp',
  'support/random_networks.cpp',
  'support/test_ops.cpp',
  'support/two_nodes.cpp',
  link_whole: fixture,
  dependencies: [testing, schemas, dependency('nlohmann_json')],
  override_options: 'optimization=1',
)

# Tests spend their time in the layers, so optimising their own code would only slow the build.
test_options = {'override_options': 'optimization=0', 'implicit_include_directories': false}

# A library for each layer, so that a unity file holds the tests of one.
layer_tests = {}
foreach layer, sources : {
  'messages': [
    'messages/codecs/packet_codec_test.cpp',
    'messages/codecs/wire_codec_test.cpp',
    'messages/core/names_test.cpp',
    'messages/core/tensor_test.cpp',
    'messages/support/cgroup_limits_test.cpp',
    'messages/support/clock_offset_test.cpp',
    'messages/support/future_test.cpp',
    'messages/support/lru_cache_test.cpp',
  ],
  'devices': [
    'devices/cpu/array_test.cpp',
    'devices/cpu/cpu_device_test.cpp',
    'devices/cpu/gemm_test.cpp',
    'devices/cpu/linalg_test.cpp',
    'devices/cpu/math_test.cpp',
    'devices/cpu/nn_test.cpp',
    'devices/cpu/threads_test.cpp',
    'devices/ops/op_cases_test.cpp',
    'devices/ops/op_list_test.cpp',
    'devices/ops/schema/op_definition_test.cpp',
    'devices/ops/state_test.cpp',
    'devices/ops/string_and_signal_test.cpp',
    'devices/plan/control_flow_test.cpp',
    'devices/plan/fusion_test.cpp',
    'devices/plan/loops_test.cpp',
    'devices/plan/plan_test.cpp',
    'devices/plan/row_updates_test.cpp',
    'devices/plan/shape_reuse_test.cpp',
    'devices/shapes/inference_test.cpp',
  ],
  'actors': [
    'actors/caf/system_config_test.cpp',
    'actors/collectives/algorithms/choreography_test.cpp',
    'actors/collectives/all_reduce_test.cpp',
    'actors/collectives/device_collective_test.cpp',
    'actors/collectives/faults_test.cpp',
    'actors/collectives/simulated_gpus.cpp',
    'actors/introspection/report_builder_test.cpp',
    'actors/links/link_test.cpp',
    'actors/worker_session_test.cpp',
  ],
  'simulation': [
    'simulation/cluster_test.cpp',
    'simulation/network.cpp',
    'simulation/simulation.cpp',
    'simulation/world.cpp',
    'simulation/training/application.cpp',
    'simulation/training/audit.cpp',
    'simulation/training/job_run.cpp',
    'simulation/training/ledger.cpp',
    'simulation/training/random_faults.cpp',
    'simulation/training/rare_faults_test.cpp',
    'simulation/training/simulated_job.cpp',
    'simulation/training/training_test.cpp',
  ],
  'runtime': [
    'runtime/distributed/cluster_test.cpp',
    'runtime/distributed/collective_ops_test.cpp',
    'runtime/distributed/functions_test.cpp',
    'runtime/distributed/group_member_test.cpp',
    'runtime/distributed/group_test.cpp',
    'runtime/distributed/node_test.cpp',
    'runtime/distributed/observer_test.cpp',
    'runtime/distributed/rendezvous_test.cpp',
    'runtime/distributed/tensors_test.cpp',
    'runtime/eager/devices_test.cpp',
    'runtime/eager/dlpack_test.cpp',
    'runtime/eager/executor_test.cpp',
    'runtime/eager/functions_test.cpp',
    'runtime/eager/imported_functions_test.cpp',
    'runtime/eager/library_test.cpp',
    'runtime/eager/ops_test.cpp',
    'runtime/eager/resources_test.cpp',
    'runtime/eager/steps_test.cpp',
    'runtime/embedding/actor_system_test.cpp',
    'runtime/embedding/context_actor_test.cpp',
    'runtime/embedding/model_actor_test.cpp',
    'runtime/formats/loader_test.cpp',
    'runtime/model/control_flow_test.cpp',
    'runtime/model/function_test.cpp',
    'runtime/model/model_writer_test.cpp',
    'runtime/model/resources_test.cpp',
    'runtime/model/saved_model_test.cpp',
    'runtime/training/trainer_test.cpp',
  ],
  'data': ['runtime/data/dataset_test.cpp', 'runtime/data/row_order_test.cpp'],
}
  layer_tests += {
    layer: static_library(layer + '_tests', sources, dependencies: [testing, caf, schemas], kwargs: test_options),
  }
endforeach

subdir('fuzz')

unit_tests = executable(
  'unit_tests',
  'support/main.cpp',
  dependencies: testing,
  link_whole: [layer_tests['messages'], layer_tests['devices'], layer_tests['actors'], layer_tests['runtime'], layer_tests['data'], layer_tests['simulation'], fuzz_tests],
  link_with: [support, partial_shapes, layers, cuda_layer],
  kwargs: test_options,
)

# Groups run side by side, and those of higher priority, which take longest, start first.
foreach layer, priority : {'messages': 0, 'devices': 1, 'actors': 1, 'fuzz': 1, 'simulation': 1, 'runtime': 2}
  test(
    layer,
    unit_tests,
    args: [
      '--source-file=*tests/@0@/*'.format(layer),
      '--test-suite-exclude=measured',
      # These damage files on one thread, which takes minutes under ThreadSanitizer.
      sanitizer == 'thread' ? '--source-file-exclude=*saved_model_test*' : [],
    ],
    priority: priority,
    timeout: 1200,
  )
endforeach

# These measure memory and processor time, which a sanitizer or another group would distort.
if sanitizer == 'none'
  test('measured', unit_tests, args: '--test-suite=measured', is_parallel: false, priority: -1, timeout: 600)
endif

# Which kernels serve matmuls depends on the processor, and each must be tested on any.
foreach instructions : ['AVX2', 'AVX']
  test(
    'gemm on ' + instructions,
    unit_tests,
    args: '--source-file=*cpu/gemm_test*,*plan/fusion_test*',
    env: {'ONEDNN_MAX_CPU_ISA': instructions},
    timeout: 600,
  )
endforeach

# The tables of op cases alone, which is quicker to build while working on an op.
executable(
  'op_tests',
  'devices/cpu/array_test.cpp',
  'devices/ops/op_cases_test.cpp',
  'devices/ops/state_test.cpp',
  'support/main.cpp',
  dependencies: [testing, caf],
  link_with: [support, layers, cuda_layer],
  build_by_default: false,
  kwargs: test_options,
)

# It needs the layers' own headers, which tools/ may not include.
executable(
  'link_benchmark',
  'benchmarks/link_benchmark.cpp',
  dependencies: [testing, caf],
  link_with: [layers, cuda_layer],
  build_by_default: false,
)

executable(
  'planted_race',
  'sanitizers/planted_race.cpp',
  dependencies: [testing, caf],
  link_with: [layers, cuda_layer],
  build_by_default: false,
)
executable('planted_faults', 'sanitizers/planted_faults.cpp', build_by_default: false)

if has_cuda
  subdir('devices/cuda')
endif

# For the tests of --load-ops.
op_libraries = []
foreach name, source : {'tokenizer_ops': '../examples/tokenizer_ops.cpp', 'test_ops': 'support/op_library.cpp'}
  op_libraries += shared_module(name, source, name_prefix: '', dependencies: troupe_dep, kwargs: test_options)
endforeach

launch_probe = executable(
  'launch_probe',
  'tools/cli/launch_probe.cpp',
  '../tools/cli/support/gpu_assignment.cpp',
  include_directories: cli_options['include_directories'],
  dependencies: cli_options['dependencies'],
  link_with: placement_library,
  kwargs: test_options,
)

# Debian's Python, because that is the one with Debian's numpy and pytest.
pytest_python = find_program('/usr/bin/python3', 'python3')

subdir('runtime/c_api')

coordinator_driver = executable(
  'coordinator_driver',
  'tools/cli/etcd/coordinator_driver.cpp',
  'tools/cli/etcd/pauses.cpp',
  include_directories: cli_options['include_directories'],
  dependencies: cli_options['dependencies'],
  link_with: [cli_library, cli_options['link_with']],
  # The library's unity files bring the program's own main along.
  link_args: '-Wl,--allow-multiple-definition',
  export_dynamic: true,
  kwargs: test_options,
)

test(
  'tools',
  pytest_python,
  args: ['-m', 'pytest', meson.current_source_dir() / 'tools'],
  env: {'TROUPE': program.full_path()},
  depends: [program, coordinator_driver, launch_probe, op_libraries],
  priority: 3,
  timeout: 1800,
)
