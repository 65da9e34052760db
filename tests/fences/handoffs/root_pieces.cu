// A lone root links each piece of its stream while a worker is still in the piece before.
#include "cells.cuh"

__global__ void root(int count, int naps) {
    for (int cell = 0; cell < count; cell++) put<<<1, 1>>>(cell, 8 * naps), dawdle(naps);
    get<<<1, 1>>>(0, count);
}

int main() {
    return in_rounds(4, [](int round) { root<<<1, 1>>>(40, 1 + 4 * round); });
}
