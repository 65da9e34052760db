// Refused launches and destroyed events go round a small arena, so other blocks get their units.
// env: BROOD_ARENA_RECORDS=4096
#include "cells.cuh"

__global__ void parent(bool makes_events) {
    for (int i = 0; i < 1500; i++) {
        cudaEvent_t event;
        if (!makes_events) put<<<0, 1>>>(0, 0);
        else if (!cudaEventCreateWithFlags(&event, cudaEventDisableTiming)) cudaEventDestroy(event);
    }
}

int main() {
    return in_rounds(2, [](int round) { parent<<<4, 1>>>(round); });
}
