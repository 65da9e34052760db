#!/bin/sh
# alone
# A library that is closed gives back its device memory, and the stack limit settles, also where
# two are closed in turn.
set -e
"$NVCC" -arch=sm_90 -cudart shared -rdc=true -shared -Xcompiler -fPIC,-fvisibility=hidden \
    "$SRC/library.cu" -lcudadevrt -o libplugin.so
cp libplugin.so libother.so
g++ -I"$CUDA/include" -DFOLDER="\"$PWD\"" -c "$SRC/main.cpp"
"$NVCC" -arch=sm_90 -cudart shared main.o -ldl -Xlinker -rpath="$CUDA/lib64" -o case
