project('consumer', 'c')

source = '../../examples/check_file.c'
executable('shared', source, dependencies: dependency('pagesum'))
executable('static', source, dependencies: dependency('pagesum', static: true))
