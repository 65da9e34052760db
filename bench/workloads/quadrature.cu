// Adaptive quadrature of a function with many sharp peaks. It stands for refinement that needs no
// join: each piece adds its own share to the result.
//
// nested: a one-thread grid for each interval, which launches its halves if it is too rough.
// flat:   one grid for each depth, whose size the host reads back from the depth before.
#include "harness.h"

constexpr int BLOCK = 256;
constexpr unsigned RANGE = 1u << 30, PERIOD = 1u << 24;

struct Interval {
    unsigned begin, length;
};

// Whole numbers, so that the host gets the same intervals. Each period has a peak of its own place.
__host__ __device__ inline int height(unsigned x) {
    unsigned peak = x / PERIOD * 2654435761u % PERIOD, along = x % PERIOD;
    return int(RANGE / (1024 + (along > peak ? along - peak : peak - along) / 16));
}

// True if the trapezium rule will do. Else the area is that of the halves.
__host__ __device__ inline bool is_smooth(Interval interval, int tolerance, uint64_t *area) {
    int ends = height(interval.begin) + height(interval.begin + interval.length);
    int error = ends - 2 * height(interval.begin + interval.length / 2);
    *area = uint64_t(ends) * interval.length;
    return interval.length <= 64 || (interval.length < PERIOD && abs(error) <= tolerance);
}

__host__ __device__ inline Interval half(Interval whole, int which) {
    return {whole.begin + which * (whole.length / 2), whole.length / 2};
}

__global__ void integrate(Interval interval, int tolerance, unsigned long long *total) {
    uint64_t area;
    if (is_smooth(interval, tolerance, &area)) {
        atomicAdd(total, area);
        return;
    }
    for (int which = 0; which < 2; which++) {
        integrate<<<1, 1, 0, cudaStreamFireAndForget>>>(half(interval, which), tolerance, total);
        check_launch();
    }
}

__global__ void integrate_listed(Interval *list, int first, int end, int *count, int tolerance,
                                 unsigned long long *total) {
    int i = first + blockIdx.x * BLOCK + threadIdx.x;
    uint64_t area;
    if (i >= end) return;
    if (is_smooth(list[i], tolerance, &area)) {
        atomicAdd(total, area);
        return;
    }
    int place = atomicAdd(count, 2);
    for (int which = 0; which < 2; which++) list[place + which] = half(list[i], which);
}

int main(int argc, char **argv) {
    Options options = parse_options("quadrature", argc, argv);
    int tolerance = options.small ? 20000 : 40;
    std::vector<Interval> all{{0, options.small ? 4 * PERIOD : RANGE}};
    uint64_t expected = 0, area;
    for (size_t i = 0; i < all.size(); i++)
        if (is_smooth(all[i], tolerance, &area)) expected += area;
        else all.insert(all.end(), {half(all[i], 0), half(all[i], 1)});
    size_t launches = all.size() - 1;
    reserve_launches(options, launches);

    Interval *list = device_array<Interval>(all.size());
    int *count = device_array<int>(1);
    unsigned long long *total = device_array<unsigned long long>(1);
    auto reset = [&] {
        copy_to_device(list, {all[0]});
        copy_to_device(count, {1});
        fill_bytes(total, 0, 1);
    };
    float time_us = measure(options, reset, [&] {
        if (options.nested) return integrate<<<1, 1>>>(all[0], tolerance, total);
        for (int first = 0, end = 1; first < end; first = end, end = download(count, 1)[0])
            integrate_listed<<<ceil_div(end - first, BLOCK), BLOCK>>>(list, first, end, count,
                                                                      tolerance, total);
    });
    return report(options, time_us, launches, download(total, 1)[0] == expected);
}
