// A scheduler whose teams take very short turns in every program, so that one may end anywhere.
#define RUNS_IN_TURN 3
#define ALWAYS_TAKES_TURNS true
#include "runtime/device/scheduler.cu"
