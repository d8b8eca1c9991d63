# Debian's CAF ships no pkg-config file.
caf = declare_dependency(
  dependencies: [cpp.find_library('caf_core'), cpp.find_library('caf_io'), threads],
)

layers += static_library(
  'actors',
  'actor.cpp',
  'collectives/ring.cpp',
  'collectives/walk.cpp',
  'compute_threads.cpp',
  'courier.cpp',
  'device.cpp',
  'executor.cpp',
  'group.cpp',
  'host.cpp',
  'links/link.cpp',
  'links/tcp_channel.cpp',
  'links/tcp_links.cpp',
  'member.cpp',
  'node.cpp',
  'order_desk.cpp',
  'remote_executor.cpp',
  'rendezvous.cpp',
  'session.cpp',
  'step.cpp',
  'step_work.cpp',
  'system_config.cpp',
  'turns.cpp',
  'waiting_caller.cpp',
  dependencies: [messages, caf],
  kwargs: layer_options,
)
