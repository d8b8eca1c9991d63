# Each file finds the prefix from its own place, so that the prefix can be moved.
foreach name, folder : {
  'troupe.pc': 'pkgconfig',
  'troupe-actors.pc': 'pkgconfig',
  'troupe-config.cmake': 'cmake/troupe',
  'troupe-config-version.cmake': 'cmake/troupe',
}
  way_up = '.'
  foreach part : (get_option('libdir') / folder).split('/')
    way_up = way_up / '..'
  endforeach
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
    install_dir: get_option('libdir') / folder,
  )
endforeach

install_data(
  '../tools/export_training.py',
  '../tools/keras_steps.py',
  '../tools/load_trained.py',
  '../tools/metric_state.py',
  '../tools/whole_batch.py',
  install_dir: get_option('datadir') / 'troupe',
)
