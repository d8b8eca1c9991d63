# A library of its own, so that the fuzzer can be built without the rest of actors/.
links_layer = static_library(
  'links',
  'async_socket.cpp',
  'basp_proxy.cpp',
  'frames.cpp',
  'handshake.cpp',
  'link_state.cpp',
  'link_thread.cpp',
  'listener.cpp',
  'local_links.cpp',
  'peer_user.cpp',
  'shared_memory_stream.cpp',
  'socket_stream.cpp',
  'stream_negotiation.cpp',
  'tcp_transport.cpp',
  'tls.cpp',
  'tls_proxy.cpp',
  dependencies: [messages, threads, dependency('openssl')],
  kwargs: layer_options,
)
layers += links_layer
