#!/bin/sh
# A file from the host compiler may instantiate a graph with a parent, and a CUDA file update it.
set -e
g++ -I"$CUDA/include" -c "$SRC/main.cpp"
"$NVCC" -arch=sm_90 -rdc=true "$SRC/kernels.cu" main.o -lcudadevrt -o case
