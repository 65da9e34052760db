// What the lowering tells the host runtime about an image. Both come from the same broodcc, so this
// is no stored format. The kernels follow the head, then the graphs, then the names. An image has
// one manifest for each architecture, one after another, and then a head whose size is 0.
#pragma once

#include "abi/range.h"

typedef uint32_t BroodName; // an offset from the head; 0 for none

typedef struct BroodManifest {
    uint32_t size;         // a multiple of 8
    uint32_t architecture; // of the PTX: 90 for compute_90
    uint32_t kernel_count, graph_count;
    uint32_t units_per_launch; // the most records that a pending launch takes up
    uint32_t asks_about_device;
    uint32_t has_native_graphs; // some are left to NVIDIA's runtime
    uint32_t has_starters;      // which start trees that the host does not see
    uint32_t handles_nodes;     // so that a captured launch must stay one node, of its own kernel
    uint32_t traces;
    BroodName marker, primer;
    uint32_t has_recursion; // some function calls itself, in any kernel of the image
    uint32_t has_heap;      // its small blocks come from a pool, once there is one
    uint8_t asked_attributes[BROOD_ATTRIBUTES]; // of the device, by some kernel
} BroodManifest;

// A byte of a kernel's arguments.
typedef struct BroodByte {
    uint16_t parameter, offset;
} BroodByte;

enum { BROOD_MOST_DECISIVE = 64 };

// A step of a formula. `first` and `second` count earlier steps; but for an argument, `first` is
// the parameter in which its offset lies.
typedef struct BroodTerm {
    BroodTermKind kind;
    int32_t value;
    uint32_t size;
    uint16_t first, second;
} BroodTerm;

// A kernel with neither a root nor a seed is launched from the host as it is.
typedef struct BroodKernelEntry {
    BroodName name;
    BroodName root;        // runs the host's grid on the hardware
    BroodName capped_root; // the same, with few enough registers for any block
    BroodName lazy_root;   // the same, and it starts the workers itself if it has any use for them
    BroodName direct_root; // a lazy one that gives its first launches to NVIDIA's runtime
    BroodName seed;        // makes a record of the host's grid
    BroodName grid, batch; // its forms as a real child
    uint32_t graph, traits, parameter_count;
    uint32_t static_shared, max_threads, required_block;
    uint32_t emulated_shared; // what its twin has besides its static and dynamic shared memory
    uint32_t is_child, has_twin, uses_shared;
    uint32_t most_threads;   // in a block of any launch on the device
    uint32_t has_one_caller; // of the runtime, in each row of a block
    uint32_t overlap;        // a BroodOverlap
    uint32_t bypass;         // a BroodBypass
    uint32_t most_calls;     // of NVIDIA's runtime, by a thread and its descendants; or 0
    uint32_t shared_varies;  // some launch of it on the device does not tell its shared memory
    // A trial may bypass a kernel that is either. A steady one's launches follow from its shape and
    // its decisive bytes.
    uint32_t is_bounded, is_steady, decisive_count;
    uint32_t must_be_lone; // for that, its blocks must have one thread
    BroodByte decisive[BROOD_MOST_DECISIVE];
    // The offset from the head of BroodTerms, whose last guesses at the threads of a child that may
    // be slow in a worker.
    uint32_t forecast, forecast_terms;
} BroodKernelEntry;

typedef struct BroodGraphEntry {
    BroodName worker, dispatcher;
    uint32_t traits;
    uint32_t twins_launch;       // so that its work may grow after the host's grid has ended
    uint32_t has_many_streams;   // or may have, so that NVIDIA's runtime runs grids side by side
    uint32_t block_warps;        // of the largest block
    uint32_t block_shared;       // the most shared memory of a block, where launches tell
    uint32_t warp_shared;        // the same for each warp
    uint32_t has_unknown_shared; // some launch does not tell
    uint32_t slice_alignment;
    uint32_t is_loaded_late; // at its first tree, and not with the image
    uint32_t has_deep_calls; // so that the stack that its threads need is unknown
    uint32_t local_bytes;    // the most that any of its entries declares
} BroodGraphEntry;
