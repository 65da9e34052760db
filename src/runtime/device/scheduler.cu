// The scheduler, as one PTX module that the lowering draws on. docs/design.md tells how it works.
#include "runtime/device/api/launch.cuh"

#include "runtime/device/api/library.cuh"
#include "runtime/device/api/query.cuh"
#include "runtime/device/block/assert.cuh"
#include "runtime/device/block/emulation.cuh"
#include "runtime/device/opt/held.cuh"
#include "runtime/device/opt/independence.cuh"
#include "runtime/device/opt/relaunch.cuh"
#include "runtime/device/real/dispatcher.cuh"
#include "runtime/device/real/lazy.cuh"
#include "runtime/device/real/starter.cuh"
#include "runtime/device/worker/worker.cuh"
