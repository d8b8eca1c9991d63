#include "probe.h"

void probe_graphs(void) {}
