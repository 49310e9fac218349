# One source, compiled once per instruction set; isa.pyx picks a table at import.
instruction_sets = {'baseline': []}
add_to_modules = []
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mbmi', '-mpopcnt']
  # There GCC cannot align the stack for wide vectors. Clang can.
  if host_machine.system() == 'windows' and meson.get_compiler('c').get_id() == 'gcc'
    avx2 += '-Wa,-muse-unaligned-vector-move'
  endif
  instruction_sets += {'avx2': avx2, 'avx512': avx2 + ['-mavx512f', '-mavx512dq', '-mavx512bw']}
  if get_option('simde')
    instruction_sets += {'avx512': ['-DSKBM_SIMDE', '-O1', '-Wno-psabi']}
    add_to_modules += '-DSKBM_SIMDE'
  endif
endif

tables = []
foreach name, flags : instruction_sets
  tables += static_library(
    name, 'vector/table.c',
    c_args: flags + ['-DTABLE=skbm_' + name, '-ffp-contract=fast', '-fno-math-errno'],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach

# Cython's memoryview code is most of each module, so it is compiled once.
views = custom_target(
  output: 'views.c',
  command: meson.get_compiler('cython').cmd_array() + [
    '-Xfreethreading_compatible=True', '--generate-shared=@OUTPUT@',
  ],
)
py.extension_module('views', views, limited_api: '3.11', install: true, subdir: 'skbm/_kernels')

modules = [
  'isa', 'bits', 'sums', 'sweeps', 'rounded', 'coloured', 'gradient', 'phases', 'graph_batches',
  'units', 'couplings', 'coupling_ascent', 'blocks',
  'block_sweeps', 'labels', 'ascent', 'clamping', 'discriminative', 'batches',
  'mean_field', 'settling', 'one_hot', 'merging', 'patches', 'sites', 'pairs', 'site_graph',
]
foreach name : modules
  py.extension_module(
    name, name + '.pyx',
    cython_args: [
      '-Xboundscheck=False', '-Xwraparound=False', '-Xcdivision=True', '-Xinitializedcheck=False',
      '-Xfreethreading_compatible=True', '--shared=skbm._kernels.views',
    ],
    c_args: add_to_modules,
    dependencies: meson.get_compiler('c').find_library('m', required: false),
    include_directories: '.',
    link_with: name == 'isa' ? tables : [],
    limited_api: '3.11',
    install: true,
    subdir: 'skbm/_kernels',
  )
endforeach

py.install_sources('__init__.py', 'layout.py', subdir: 'skbm/_kernels')
