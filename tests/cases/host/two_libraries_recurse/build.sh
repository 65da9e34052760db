#!/bin/sh
# Two shared libraries with recursive functions launch in turn, and the stack limit settles.
# Both know it for the one that the program has set.
set -e
for name in first second; do
    "$NVCC" -arch=sm_90 -cudart shared -rdc=true -shared -Xcompiler -fPIC,-fvisibility=hidden \
        -DENTRY=$name "$SRC/library.cu" -lcudadevrt -o lib$name.so
done
g++ -I"$CUDA/include" -c "$SRC/main.cpp"
"$NVCC" -arch=sm_90 -cudart shared main.o -L. -lfirst -lsecond \
    -Xlinker -rpath="$PWD:$CUDA/lib64" -o case
