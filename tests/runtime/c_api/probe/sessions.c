#include "probe.h"

void probe_sessions(void) {}
