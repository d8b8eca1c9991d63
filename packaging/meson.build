pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'troupe',
  description: 'Runs and trains TensorFlow models on actors',
  libraries: ['-L${libdir}', '-ltroupe'],
)
pkgconfig.generate(
  name: 'troupe-actors',
  description: 'Troupe within a CAF application',
  requires: 'troupe',
  libraries: ['-lcaf_core', '-pthread'],
)

# The files find the prefix from their own place, so that it can be moved.
cmake_folder = get_option('libdir') / 'cmake/troupe'
way_up = '.'
foreach part : cmake_folder.split('/')
  way_up = way_up / '..'
endforeach
foreach name : ['troupe-config.cmake', 'troupe-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'PREFIX': way_up,
      'LIBDIR': get_option('libdir'),
      'INCLUDEDIR': get_option('includedir'),
    },
    install_dir: cmake_folder,
  )
endforeach

install_data('../tools/export_training.py', install_dir: get_option('datadir') / 'troupe')
