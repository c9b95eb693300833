// Waits for ever in a member of a template, which is inlined into another function.
// flags: -O2
#include <mpi.h>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace solver {

template <class T>
struct Grid {
    [[gnu::always_inline]] void receive(std::vector<T>& cells) {
        MPI_Recv(cells.data(), 1, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // the receive
        ++received;
    }

    int received = 0;
};

[[gnu::noinline]] int advance(std::map<std::string, std::vector<double>>& fields) {
    Grid<double> grid;
    for (auto& [name, cells] : fields) grid.receive(cells);  // the loop
    return grid.received;
}

}  // namespace solver

int main() {
    std::map<std::string, std::vector<double>> fields{{"pressure", {1.0}}};
    MPI_Init(nullptr, nullptr);
    dprintf(1, "ready\n");
    return solver::advance(fields) + MPI_Finalize();
}
