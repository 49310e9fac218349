project(
  'skbm', 'c', 'cython',
  meson_version: '>=1.4',
  default_options: {
    'buildtype': 'release',
    'c_std': 'gnu11',
    # Free-threaded Python has no limited API, and this option cannot be set later.
    'python.allow_limited_api': run_command(
      find_program('python'), '-c',
      'import sysconfig; print(sysconfig.get_config_var("Py_GIL_DISABLED"))',
      check: true,
    ).stdout().strip() != '1',
  },
)

py = import('python').find_installation(pure: false)

py.install_sources('skbm/__init__.py', 'skbm/dimod.py', 'skbm/py.typed', subdir: 'skbm')
foreach package : [
  '_algorithms', '_coding', '_estimators', '_frames', '_images', '_inference', '_models', '_modes',
  '_sequences', '_training', '_utils', 'plot',
]
  install_subdir(
    'skbm' / package,
    install_dir: py.get_install_dir() / 'skbm',
    install_tag: 'python-runtime',
    exclude_directories: '__pycache__',
  )
endforeach

subdir('skbm/_kernels')
