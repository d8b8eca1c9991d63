project(
  'troupe',
  ['c', 'cpp'],
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: [
    'c_std=c11',
    'cpp_std=c++20',
    'buildtype=release',
    'optimization=2',
    'warning_level=2',
    # Most of a file's compile time goes to headers and templates that its neighbours use too.
    'unity=on',
    'unity_size=16',
  ],
)

fs = import('fs')
cpp = meson.get_compiler('cpp')

# Leaving fields out of an aggregate's initialiser is how this code asks for their defaults.
add_project_arguments('-Wno-missing-field-initializers', language: ['c', 'cpp'])
add_project_arguments(
  cpp.get_supported_arguments(
    # GCC takes each file of a unity build for a header.
    '-Wno-subobject-linkage',
    # GCC 13 and 14 suspect any function that takes a temporary and returns a reference.
    '-Wno-dangling-reference',
  ),
  language: 'cpp',
)

root = include_directories('.')
fmt = dependency('fmt')
threads = dependency('threads')

# Each folder adds its static libraries. Tests link them; users get them as one shared library.
layers = []
layer_options = {'gnu_symbol_visibility': 'inlineshidden', 'implicit_include_directories': false}
if meson.is_subproject()
  # Meson takes these from the parent alone.
  layer_options += {'override_options': ['unity=on', 'unity_size=16']}
endif

subdir('messages')
subdir('devices')
device_layers = layers
subdir('actors')
subdir('runtime')

library_troupe = shared_library(
  'troupe',
  link_whole: [layers, cuda_layer],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'runtime/exports.map',
  link_depends: 'runtime/exports.map',
  version: meson.project_version(),
  install: true,
)

# All that an application sees, and so all that the tools may use.
troupe_dep = declare_dependency(
  include_directories: [messages_api, devices_api, runtime_api],
  link_with: library_troupe,
)

meson.override_dependency('troupe', troupe_dep)
meson.override_dependency('troupe-actors', declare_dependency(dependencies: [troupe_dep, caf]))

if meson.is_subproject()
  subdir_done()
endif

subdir('runtime/c_api')
subdir('packaging')

# Declared here so that the program is build/troupe.
subdir('tools')
# The tests link it into a second program, which has an emulated GPU.
cli_library = static_library('cli', cli_sources, kwargs: cli_options)
program = executable(
  'troupe',
  link_whole: cli_library,
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
  kwargs: cli_options,
)

# The program writes these from the definition of its command line.
foreach file, how : {
  'troupe.1': [['man-page'], get_option('mandir') / 'man1'],
  'troupe.bash': [['completions', 'bash'], get_option('datadir') / 'bash-completion/completions'],
  'troupe.fish': [['completions', 'fish'], get_option('datadir') / 'fish/vendor_completions.d'],
  '_troupe': [['completions', 'zsh'], get_option('datadir') / 'zsh/site-functions'],
}
  custom_target(output: file, command: [program, how[0]], capture: true, install: true, install_dir: how[1])
endforeach

if get_option('tests')
  subdir('tests')
endif
