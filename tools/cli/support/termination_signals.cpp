#include "support/termination_signals.hpp"

#include <initializer_list>

namespace troupe::cli {

sigset_t block_termination_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int harmless : {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH}) {
    sigdelset(&signals, harmless);
  }
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_DFL) {
      sigdelset(&signals, signal);
    }
  }
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace troupe::cli
