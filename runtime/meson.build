runtime_api = include_directories('include')
runtime = declare_dependency(include_directories: [devices_api, runtime_api], dependencies: messages)

subdir('formats')
subdir('data')

layers += static_library(
  'runtime',
  'core/about.cpp',
  'core/call_options.cpp',
  'core/context_impl.cpp',
  'core/environment.cpp',
  'core/executor.cpp',
  'core/function_library.cpp',
  'core/local_devices.cpp',
  'core/local_node.cpp',
  'distributed/collective_requests.cpp',
  'distributed/context_cluster.cpp',
  'distributed/group.cpp',
  'distributed/group_member.cpp',
  'distributed/inspection_client.cpp',
  'distributed/member_handle.cpp',
  'distributed/node.cpp',
  'distributed/observer.cpp',
  'eager/context.cpp',
  'eager/context_functions.cpp',
  'eager/control_flow.cpp',
  'eager/dlpack.cpp',
  'eager/execute.cpp',
  'eager/graph_function.cpp',
  'eager/ops.cpp',
  'eager/rendezvous.cpp',
  'eager/tensor_handle.cpp',
  'eager/trace.cpp',
  'eager/variable.cpp',
  'embedding/actor_system.cpp',
  'embedding/collective_actor.cpp',
  'embedding/context_actor.cpp',
  'embedding/model_actor.cpp',
  'embedding/serialisation.cpp',
  'model/function.cpp',
  'model/model.cpp',
  'model/model_instance.cpp',
  'model/model_writer.cpp',
  'model/saved_model.cpp',
  'training/dependences.cpp',
  'training/divergence.cpp',
  'training/batches.cpp',
  'training/elastic_step.cpp',
  'training/join_listener.cpp',
  'training/job_client.cpp',
  'training/training_worker.cpp',
  'training/random_ops.cpp',
  'training/row_weights.cpp',
  'training/share_inputs.cpp',
  'training/trainer.cpp',
  'core/op_library.cpp',
  'core/function_ops.cpp',
  'core/function_sources.cpp',
  dependencies: [runtime, caf, schemas, dependency('dl')],
  kwargs: layer_options,
)

# It runs once, so optimising it would just slow the build.
layers += static_library(
  'cluster_spec',
  'distributed/cluster_spec.cpp',
  'distributed/tf_config.cpp',
  dependencies: [runtime, caf, schemas, dependency('nlohmann_json')],
  cpp_args: '-O0',
  kwargs: layer_options,
)

install_subdir('include/troupe', install_dir: get_option('includedir'))
