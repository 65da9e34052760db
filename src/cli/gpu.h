// Asks NVIDIA's driver whether there is a GPU.
#pragma once

#include "base/arena.h"
#include "base/error.h"

// The first GPU's architecture, such as 90; or 0, with the reason in `absence`.
int gpu_architecture(Error *absence);
// The same, but a GPU that an earlier run has found is taken to be there still. Starting the driver
// takes as long again as a program's own start.
int gpu_seen_before(Arena *arena, Error *absence);
