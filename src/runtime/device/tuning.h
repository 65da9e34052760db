// The scheduler's thresholds. None decides a result. They were chosen on Hopper, with the programs
// of bench/workloads; the one that a threshold matters most to is named beside it.
#pragma once

// A scheduler of the tests' has its own values of these two.
#ifndef RUNS_IN_TURN
#define RUNS_IN_TURN 1024 // or generations of tasks; its end costs a trip through the ring
#define ALWAYS_TAKES_TURNS false
#endif

enum {
    // Pools
    CURSOR_PROBES = 2,        // places that the cursor proposes before threads scatter
    SCATTERED_PROBES = 32,    // random places before a search of the whole map
    RECORDS_FOR_SPARES = 256, // in the pool for each worker, if it is to keep up to 32
    MOST_SPARE_UNITS = 8,     // that a warp takes at once of its worker's spares
    MOST_SPARE_RECORDS = 32,  // that a lone thread outside a worker takes at once (lightfield)
    MOST_BURIED_HANDLES = 8,  // destroyed ones that a thread keeps, beyond one for each live one

    // The heap
    LARGEST_SMALL_BLOCK = 4096, // bytes
    HEAP_PROBES = 4,            // random places before NVIDIA's heap is asked

    // Sharing a grid out
    FEW_BRIEF_BLOCKS = 8,      // running these in turn is about as quick as inviting help (bezier)
    LONGEST_RUN_LOG2 = 4,      // of the brief or even blocks taken at once (bezier)
    SHORT_RUN_LOG2 = 2,        // runs grow past this only while each team
    CHUNKS_PER_TEAM_LOG2 = 2,  // still gets this many (stencil)
    CHUNKED_BLOCKS = 1024,     // in a shorter grid, a chunk is one block
    LONG_BLOCKS_TO_STRIDE = 3, // for each team
    LONGEST_STRIDING_GRID = 1 << 20, // blocks; past this, chunks and invitations cost little
    WORKERS_PER_SPARED = 8,          // by a grid whose shares stride
    MOST_ENTRIES_AT_ONCE = 128,      // that one thread offers sooner than a team could (frames)
    BUSY_BACKLOG = 8,                // entries a worker, past which no grid is shared (triangles)
    BLOCKS_BETWEEN_LOOKS = 4,        // at the ring, to see whether a grid should be shared (bfs)

    // Queues
    LOCAL_QUEUE_SIZE = 6,  // chains that a block keeps until it ends (quadtree)
    MOST_HELD_BACK = 1024, // of one block's launches; it could fill the arena before it ends
    LONG_BACKLOG = 128,    // entries a worker, past which teams go depth first (fibonacci_wait)
    SMALL_FETCH = 2,       // entries that a worker takes even of a short ring (amr)
    LOW_WATER = 8,         // of the inbox, under which it is filled again

    FIRST_PIECE = 8, // of a lone root's implicit stream; the total then doubles (stencil)

    // Children that run in their root's warps (fanout, bezier)
    MOST_HELD_WARPS = 8,      // of one child
    LEAST_HELD_TURNS = 4,     // that a warp may spend on children, which is quicker than a worker
    WARPS_PER_HELD_TURN = 64, // of the root; with more, they fill the GPU as workers would
    MOST_HELD_TURNS = 64,
    HELD_NAP_NS = 200,
    SMALLEST_HOLDING_ROOT = 1024, // warps, if it has several blocks

    // Tasks (fibonacci_wait)
    TASK_WIDTH = 4,           // warps that a team takes up; more teams would hold too many records
    MOST_TASK_SPARES = 4,     // records that each lane takes for its team at once
    FEW_TASKS = 4,            // for these, the worker's own spares will do
    SLOW_TASK_CYCLES = 16000, // past this, tasks spread out rather than share a warp
    TASKS_GIVEN_SINGLY = 4, // in the tree for each worker; then each has room to grow (quadrature)
    ROUNDS_BETWEEN_LOOKS = 4, // at the ring, where the worker has no fetcher to ask

    // Persistent grids (lightfield, solver)
    ENROLMENT_PATIENCE = 32,     // looks that find nobody new
    MOST_RIVAL_ENTRIES = 6,      // pushed during an enrolment; a few invitations are passed on
    FEWEST_PERSISTENT_GRIDS = 2, // that make up for an enrolment
    COORDINATOR_PATIENCE = 6,    // runs of its own before it dismisses the members
    EXCUSED_NAP_NS = 700,        // of a member that is some grids ahead (stencil)
    MOST_EAGER_POLLERS = 256,    // while more are to come, polls would hold up their arrivals
    CROWDED_NAP_NS = 500,
    BLOCKS_PER_MEMBER = 4,          // past this, more members are worth their enrolment
    FEWEST_BATCHED_MEMBERS = 4,     // of each grid of a batch; some have one more than others
    LONGEST_BATCHED_SHARE = 8,      // blocks a member; a longer grid keeps them all busy by itself
    SMALLEST_INDEPENDENT_GRID = 16, // blocks; the test costs each grid about 0.2 us

    // Idle warps and polls
    SHORTEST_NAP_NS = 64,
    LONGEST_NAP_NS = 2048,
    WAITS_FOR_SPACE = 1 << 18, // of 100 ns or more, for the turns of long chains to end
    SPINS_BETWEEN_LOOKS = 16,  // of a polling loop
    POLLING_TURN_NS = 100000,  // for which a polling block keeps its team while other work waits

    // The number of workers
    SPARE_WORKERS = 2,      // stay between jobs, since starting one takes 10 us
    WORKERS_PER_ENTRY = 4,  // for each entry of the last two periods
    ENTRIES_PER_WORKER = 8, // instead, while they would take space from real grids (product)
    PERIOD_NS = 40000,
    SPARE_WORKERS_NS = 200000,       // that they stay while nothing happens (cub_steps)
    BUSY_SPARE_WORKERS_NS = 4000000, // the same, while other workers have blocks to run
    HOG_PATIENCE_NS = 500000,        // before other work has to wait for a grid that needs the GPU
    EVICTION_PATIENCE_NS = 1000000000, // the same, where some of that work polls
    EVICTION_NS = 10000000,            // for which workers are then waited for, at first
    DISPATCHER_PATIENCE_NS = 4000000,  // coming back takes 30 us
    DISPATCHER_PROCESSORS = 2, // that the dispatcher and the spare workers may keep from a grid

    // Real grids
    CROWDED_QUEUE = 96,   // fewer go side by side, with their successors (segsort)
    MANY_REAL_GRIDS = 24, // small ones then go in step, whatever follows them or runs beside them
    SMALLEST_REAL_BATCH = 8,
    SMALL_REAL_GRID = 32,      // blocks; it joins a batch even if the queue is not crowded
    SMALL_POLLING_GRID = 256,  // the same, of those that would else be launched in turn
    MOST_LEVELS = 30,          // further ones of a batch; none starts until all are found
    MOST_LEVELLED_GRIDS = 256, // a larger batch makes up for its own finisher
    ROWS_PER_LEVEL_MEMBER = 4,
    FIRST_REAL_ROUND = 3, // grids of a chain; finding more would hold up the first
    LIGHT_HEAD = 3,       // light grids that may lead a real chain
    LIGHT_RUN = 24,       // and follow a real grid in it; each costs 3 us, and a return up to 80
    PIECE_PATIENCE = 32,  // rounds of about 2 us, for the next piece of a chain (cub_steps)
    LONGEST_REAL_CHAIN = 256,
    LEADER_CYCLES = 3000,     // between two runs
    SLOW_GRID_CYCLES = 40000, // past this, a twin may lose more than a real grid's start takes
    SLOW_RETURNING_CYCLES = 240000, // the same, if a worker may have to run between two of them
    LONG_GRID_WAVES = 2,            // of even blocks; a trial finds who is faster at longer grids
    CROWDED_WAVES = 4,              // past this, one more wave costs less than clearing the GPU
};
