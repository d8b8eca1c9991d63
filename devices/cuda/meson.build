nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
cuda_version = nvcc.found() ? run_command(nvcc, '--version', check: true).stdout() : ''
# The runtime loads generated kernels from 12.8 on.
has_cuda = nvcc.found() and cuda_version.split('release ')[1].split(',')[0].version_compare('>=12.8')
if get_option('cuda').enabled() and not has_cuda
  error('The CUDA device needs CUDA 12.8 or later')
endif

if not has_cuda
  cuda_layer = static_library('cuda', 'absent.cpp', dependencies: messages, kwargs: layer_options)
  subdir_done()
endif

cuda_root = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_root / 'include'])
cuda_host_sources = files(
  'cublas/contraction.cpp',
  'cublas/cublas.cpp',
  'cublas/matmul.cpp',
  'cublas/strided_matmul.cpp',
  'cuda_device.cpp',
  'kernel_table.cpp',
  'kernels/pipeline.cpp',
  'runtime/copy_stream.cpp',
  'runtime/cuda_api.cpp',
  'runtime/event_poller.cpp',
  'runtime/memory_pool.cpp',
  'runtime/stream.cpp',
  'runtime/stream_memory.cpp',
)
cuda_host_sources += files(
  'builtin_kernel_table.cpp',
  'codegen/chain.cpp',
  'codegen/chain_source.cpp',
  'codegen/elementwise.cpp',
  'codegen/expressions.cpp',
  'codegen/fuse_chains.cpp',
  'codegen/kernel_cache.cpp',
)
# Attention is the newest thing that Troupe asks of cuDNN, from 9.13 on.
has_cudnn = cpp.has_header_symbol(
  'cudnn.h',
  'CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR',
  dependencies: cuda_headers,
)
cuda_host_sources += not has_cudnn ? files('cudnn/absent.cpp') : files(
  'cudnn/attention.cpp',
  'cudnn/batch_norm.cpp',
  'cudnn/convolution.cpp',
  'cudnn/cudnn.cpp',
  'cudnn/cudnn_convolution.cpp',
  'cudnn/cudnn_graph.cpp',
  'cudnn/pooling.cpp',
)
has_nccl = cpp.has_header_symbol('nccl.h', 'NCCL_CONFIG_INITIALIZER', dependencies: cuda_headers)
if has_nccl
  cuda_host_sources += files(
    'nccl/collective.cpp',
    'nccl/communicator.cpp',
    'nccl/interconnect.cpp',
    'nccl/nccl.cpp',
  )
else
  cuda_host_sources += files('nccl/absent.cpp')
endif
cuda_kernel_sources = files('kernels/channelwise.cu', 'kernels/builtin_kernels.cu', 'primitives/sort.cu')

# Meson 1.0 does not know C++20 for nvcc, so nvcc is called directly, through ccache as Meson would.
ccache = find_program('ccache', required: false)
compile_kernels = generator(
  ccache.found() ? ccache : nvcc,
  output: '@BASENAME@.cu.o',
  depfile: '@BASENAME@.cu.d',
  arguments: (ccache.found() ? [nvcc.full_path()] : []) + [
    '-std=c++20',
    '-O2',
    '--expt-relaxed-constexpr',
    # One PTX serves all GPUs. The kernels wait for memory, so a newer one would only double the build.
    '--gpu-architecture=compute_75',
    '--gpu-code=sm_90,compute_75',
    '--compiler-options=-fPIC,-fvisibility=hidden',
    get_option('werror') ? '--Werror=all-warnings' : '--Werror=cross-execution-space-call',
    '-I' + meson.project_source_root(),
    '-I' + meson.project_source_root() / 'devices/include',
    '-I' + meson.project_source_root() / 'messages/include',
    '-MD',
    '-MF',
    '@DEPFILE@',
    '-c',
    '@INPUT@',
    '-o',
    '@OUTPUT@',
  ],
)

# The emulator links this too.
cuda_host = static_library(
  'cuda_host',
  cuda_host_sources,
  include_directories: devices_api,
  dependencies: [messages, cuda_headers],
  kwargs: layer_options,
)

# The static runtime loads the driver when it is first called, so Troupe starts without one.
cuda_layer = static_library(
  'cuda',
  'codegen/nvrtc.cpp',
  compile_kernels.process(cuda_kernel_sources),
  link_whole: cuda_host,
  dependencies: [
    messages,
    cuda_headers,
    cpp.find_library('cudart_static', dirs: [cuda_root / 'lib64', cuda_root / 'lib']),
    dependency('dl'),
    threads,
  ],
  kwargs: layer_options,
)
