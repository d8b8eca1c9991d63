#include "probe.h"

void probe_eager(void) {}
