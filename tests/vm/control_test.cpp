#include "tests/vm/harness.h"

#include <catch2/catch_test_macros.hpp>

using namespace vgpu::test;
using Words = std::vector<uint32_t>;

TEST_CASE("lanes that leave a loop at different times keep their own values", "[vm][control]") {
  for (const auto& machine : everyMachine()) {
    const auto lanes = runLanes(R"ptx(
      .reg .b32 %n, %sum, %i; .reg .pred %p;
      mov.b32 %sum, 0; mov.b32 %i, 0;
    again:
      setp.ge.u32 %p, %i, %n;
      @%p bra done;
      add.u32 %i, %i, 1; add.u32 %sum, %sum, %i;
      bra again;
    done:
    )ptx",
                                {{"%n", {0, 1, 4, 100, 3}}}, machine);
    CHECK(lanes.u32("%sum") == Words{0, 1, 10, 5050, 6});
  }
}
