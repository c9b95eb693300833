// `pmix-custom bench`: times wire-up on the site's own nodes, taking turns with Slurm's own plugin.
#pragma once

#include <optional>

#include "cli/child.h"

namespace pmix_custom::cli {

struct BenchOptions {
    Arguments srun;
    uint32_t runs = 7;
    uint32_t bytes_per_rank = 256;
    uint32_t timeout_seconds = 300;
};

struct Benchmark {
    // In milliseconds, one for each run.
    struct Samples {
        std::vector<double> values;

        double median() const;
    };

    struct Measure {
        std::string name;
        Samples ours = {};
        Samples stock = {};  // empty without stock
        bool comparable = true;

        // Of the medians, ours over stock's. There is none if noise has made one of them negative.
        std::optional<double> ratio() const;
    };

    size_t nodes = 0;
    uint32_t ranks = 0;
    uint32_t runs = 0;
    uint32_t bytes_per_rank = 0;
    std::optional<std::string> stock_type;
    std::vector<Measure> measures;
    std::vector<std::string> notes;
};

// Shows its progress on standard error.
Result<Benchmark> run_bench(const BenchOptions& options);

}  // namespace pmix_custom::cli
