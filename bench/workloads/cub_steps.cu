// Serves a long queue of jobs in rounds. A round sums the backlog, scans it to find each job's
// place, serves every job (those near the front get more), and drops the finished ones. It stands
// for pipelines of library calls in which each step's size is a result of the step before.
//
// nested: a one-thread driver calls CUB on its implicit stream, and tail-launches itself for the
//         next round. CUB launches several kernels a call; only the calls are counted.
// flat:   the host makes the same calls, and reads back the queue's length after each round.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "harness.h"

constexpr int BLOCK = 256;
constexpr int MAX_WORK = 256;          // of one job; the backlog must fit in an int
constexpr int LAUNCHES_PER_ROUND = 16; // a generous bound, with CUB's kernels

struct Unfinished {
    __host__ __device__ bool operator()(int work) const { return work > 0; }
};

struct Queue {
    int rounds;
    int *work, *served, *ahead; // per job: work left before and after a round, and work before it
    int *lengths, *backlogs;    // at the start of each round
    void *scratch;
    size_t scratch_bytes;

    // With no scratch, these only say how many bytes they need.
    __host__ __device__ cudaError_t sum(size_t &bytes, int round, int length) const {
        return cub::DeviceReduce::Sum(scratch, bytes, work, backlogs + round, length);
    }
    __host__ __device__ cudaError_t scan(size_t &bytes, int length) const {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, work, ahead, length);
    }
    __host__ __device__ cudaError_t compact(size_t &bytes, int round, int length) const {
        return cub::DeviceSelect::If(scratch, bytes, served, work, lengths + round + 1, length,
                                     Unfinished{});
    }
};

__host__ __device__ inline int share(int ahead, int backlog) {
    return ahead < backlog / 8 ? 16 : 3;
}

__global__ void serve(Queue queue, int round, int length) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < length) queue.served[i] = queue.work[i] - share(queue.ahead[i], queue.backlogs[round]);
}

__global__ void drive(Queue queue, int round) {
    int length = queue.lengths[round];
    if (length == 0) return;
    size_t bytes = queue.scratch_bytes;
    check_on_device(queue.sum(bytes, round, length));
    check_launch();
    check_on_device(queue.scan(bytes, length));
    check_launch();
    serve<<<ceil_div(length, BLOCK), BLOCK>>>(queue, round, length);
    check_launch();
    check_on_device(queue.compact(bytes, round, length));
    check_launch();
    if (round + 1 == queue.rounds) return;
    drive<<<1, 1, 0, cudaStreamTailLaunch>>>(queue, round + 1);
    check_launch();
}

void drive_from_host(Queue queue, int length) {
    size_t bytes = queue.scratch_bytes;
    for (int round = 0; round < queue.rounds && length > 0; round++) {
        CHECK(queue.sum(bytes, round, length));
        CHECK(queue.scan(bytes, length));
        serve<<<ceil_div(length, BLOCK), BLOCK>>>(queue, round, length);
        CHECK(queue.compact(bytes, round, length));
        if (round + 1 < queue.rounds) length = download(queue.lengths + round + 1, 1)[0];
    }
}

int main(int argc, char **argv) {
    Options options = parse_options("cub_steps", argc, argv);
    int count = options.small ? 20000 : 6000000, rounds = options.small ? 3 : 20;
    Random random(42);
    std::vector<int> jobs(count);
    for (int &work : jobs) work = 1 + random.below(MAX_WORK);

    std::vector<int> left = jobs, lengths(rounds + 1), backlogs(rounds);
    lengths[0] = count;
    size_t launches = 0;
    for (int round = 0; round < rounds && !left.empty(); round++) {
        int backlog = backlogs[round] = std::accumulate(left.begin(), left.end(), 0);
        int ahead = 0, kept = 0;
        for (int work : left) {
            int rest = work - share(ahead, backlog);
            ahead += work;
            if (rest > 0) left[kept++] = rest;
        }
        left.resize(lengths[round + 1] = kept);
        launches += 4 + (round + 1 < rounds);
    }
    reserve_launches(options, rounds * LAUNCHES_PER_ROUND);

    const int *original = upload(jobs);
    Queue queue{rounds,
                device_array<int>(count),
                device_array<int>(count),
                device_array<int>(count),
                device_array<int>(rounds + 1),
                device_array<int>(rounds)};
    size_t needs[3] = {};
    CHECK(queue.sum(needs[0], 0, count));
    CHECK(queue.scan(needs[1], count));
    CHECK(queue.compact(needs[2], 0, count));
    queue.scratch_bytes = std::max({needs[0], needs[1], needs[2]});
    queue.scratch = device_array<char>(queue.scratch_bytes);
    auto reset = [&] {
        CHECK(cudaMemcpy(queue.work, original, count * sizeof(int), cudaMemcpyDeviceToDevice));
        fill_bytes(queue.lengths, 0, rounds + 1), fill_bytes(queue.backlogs, 0, rounds);
        copy_to_device(queue.lengths, {count});
    };
    float time_us = measure(options, reset, [&] {
        if (options.nested) drive<<<1, 1>>>(queue, 0);
        else drive_from_host(queue, count);
    });
    return report(options, time_us, launches,
                  download(queue.lengths, rounds + 1) == lengths &&
                      download(queue.backlogs, rounds) == backlogs &&
                      download(queue.work, left.size()) == left);
}
