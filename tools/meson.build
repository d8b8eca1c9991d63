cli_sources = files(
  'cli/bench_dispatch.cpp',
  'cli/bench_model.cpp',
  'cli/certs.cpp',
  'cli/config.cpp',
  'cli/inspect.cpp',
  'cli/invocation.cpp',
  'cli/main.cpp',
  'cli/node.cpp',
  'cli/run.cpp',
  'cli/specs.cpp',
  'cli/timing.cpp',
  'cli/train/dataset.cpp',
  'cli/train/log.cpp',
  'cli/train/metrics.cpp',
  'cli/train/progress.cpp',
  'cli/train/team.cpp',
  'cli/train/train.cpp',
  'cli/train/worker_process.cpp',
)

cli_options = {
  'include_directories': include_directories('cli'),
  'implicit_include_directories': false,
  'dependencies': [
    troupe_dep,
    fmt,
    dependency('CLI11'),
    dependency('libcrypto'),
    dependency('nlohmann_json'),
  ],
  'cpp_args': '-DTROUPE_VERSION="@0@"'.format(meson.project_version()),
}
