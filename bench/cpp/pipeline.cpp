// oneTBB's run of the pipeline rows: THREADS TOKENS ITEMS ROUNDS. Prints the seconds that it took.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_pipeline.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

// The same sum as Effort::spend_on.
__attribute__((noinline)) static uint64_t spend_on(uint64_t item, uint64_t rounds) {
    volatile uint64_t hidden = item;
    uint64_t hash = hidden;
    for (uint64_t round = 0; round < rounds; round++) {
        hash = (hash ^ round) * 0x9e3779b97f4a7c15;
        hash = hash << 23 | hash >> 41;
    }
    hidden = hash;
    return item;
}

static void run(uint64_t tokens, uint64_t items, uint64_t rounds) {
    uint64_t read = 0, written = 0;
    auto input = [&](tbb::flow_control& flow) {
        if (read == items) flow.stop();
        return read++;
    };
    auto work = [&](uint64_t item) { return spend_on(item, rounds); };
    auto output = [&](uint64_t item) {
        if (item != written++) abort();
    };
    tbb::parallel_pipeline(tokens,
        tbb::make_filter<void, uint64_t>(tbb::filter_mode::serial_in_order, input) &
        tbb::make_filter<uint64_t, uint64_t>(tbb::filter_mode::parallel, work) &
        tbb::make_filter<uint64_t, void>(tbb::filter_mode::serial_in_order, output));
    if (written != items) abort();
}

int main(int, char** arguments) {
    auto number = [&](int index) { return strtoull(arguments[index], nullptr, 10); };
    tbb::global_control threads(tbb::global_control::max_allowed_parallelism, number(1));
    run(number(2), number(3) / 20, number(4)); // Starts its threads.
    auto start = std::chrono::steady_clock::now();
    run(number(2), number(3), number(4));
    printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
