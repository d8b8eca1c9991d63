#Debian's CAF ships no pkg-config file.
caf = declare_dependency(
    dependencies : [ cpp.find_library('caf_core'), cpp.find_library('caf_io'), threads ], )

    layers += static_library(
        'actors', 'actor.cpp', 'admission.cpp', 'basp.cpp', 'borrowed_threads.cpp',
        'collectives/act.cpp', 'collectives/circle.cpp', 'collectives/doubling.cpp',
        'collectives/epoch.cpp', 'collectives/mesh.cpp', 'collectives/pairwise.cpp',
        'collectives/polling_caller.cpp', 'collectives/ring.cpp', 'collectives/roster.cpp',
        'collectives/terms.cpp', 'collectives/tree.cpp', 'collectives/walk.cpp',
        'compute_threads.cpp', 'courier.cpp', 'desk.cpp', 'device.cpp', 'executor.cpp',
        'flights.cpp', 'group.cpp', 'group_table.cpp', 'host.cpp', 'job_line.cpp', 'job_queue.cpp',
        'links/bridge.cpp', 'links/channel.cpp', 'links/frames.cpp', 'links/handshake.cpp',
        'links/link_thread.cpp', 'links/listener.cpp', 'links/memory_pipe.cpp',
        'links/pipe_choice.cpp', 'links/socket_pipe.cpp', 'links/stream.cpp', 'links/tcp_links.cpp',
        'links/tls.cpp', 'links/tunnel.cpp', 'member.cpp', 'member_handle.cpp', 'node.cpp',
        'peer.cpp', 'remote_executor.cpp', 'rendezvous.cpp', 'session.cpp', 'session_handle.cpp',
        'step.cpp', 'step_collectives.cpp', 'step_work.cpp', 'system_config.cpp', 'turns.cpp',
        'waiting_caller.cpp', dependencies : [ messages, caf, schemas, dependency('openssl') ],
        kwargs : layer_options, )
