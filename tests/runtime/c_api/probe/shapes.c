#include "probe.h"

void probe_shapes(void) {}
