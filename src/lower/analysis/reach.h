// A kernel's reach: formulas, in its arguments and its shape, for all the global memory that one of
// its grids may read or write.
#pragma once

#include "abi/range.h"
#include "lower/ir/program.h"

typedef enum TermKind {
    TERM_CONSTANT,  // from `value` to `value` + `size`
    TERM_ARGUMENT,  // the signed integer of `size` bytes at the offset `value`
    TERM_DIMENSION, // `value` counts the grid's x, y and z, and then the block's
    TERM_COMBINED,  // `value` is a BroodRangeOp
} TermKind;

// A BroodRange that is known once the grid is launched.
typedef struct Term {
    TermKind kind;
    int64_t value;
    uint32_t size;
    const struct Term *first, *second;
} Term;

// The bytes at `offsets` from a variable, or else from the pointer at the offset `argument`.
typedef struct Extent {
    PtxVariable *variable;
    uint32_t argument;
    const Term *offsets;
    bool is_written;
} Extent;

enum { MOST_TERMS = 192, MOST_EXTENTS = 6 };

typedef struct Reach {
    Term terms[MOST_TERMS]; // each after those that it is made of
    Extent extents[MOST_EXTENTS];
    uint32_t term_count, extent_count;
} Reach;

// NULL if some address cannot be bounded, as when it comes from memory.
const Reach *find_reach(Program *program, const Kernel *kernel);
