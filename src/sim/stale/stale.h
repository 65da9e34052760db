// Names each access that could miss the store before it for want of a fence, whether or not it does
// in this run. docs/cpu-device.md states the model.
#pragma once

#include "sim/vm/observer.h"

// It writes to standard error, and serves one device after another.
const VmObserver *stale_observer(void);
