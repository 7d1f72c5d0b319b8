// The expected text is what an H100 printed.
#include "runtime/device_printf.h"

#include <catch2/catch_test_macros.hpp>

#include <cstring>

namespace vgpu::rt {
namespace {

/// Lays the arguments out as a compiler does.
template <class... Arguments> Printed print(const std::string& format, Arguments... arguments) {
  std::string buffer;
  [[maybe_unused]] const auto append = [&](auto value) {
    buffer.resize((buffer.size() + sizeof value - 1) / sizeof value * sizeof value);
    buffer.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  (append(arguments), ...);
  const auto argument = [&](uint64_t offset, unsigned size) {
    uint64_t bits = 0;
    REQUIRE(buffer.copy(reinterpret_cast<char*>(&bits), size, offset) == size);
    return bits;
  };
  const auto string = [](uint64_t address, size_t longest) {
    return std::string(reinterpret_cast<const char*>(address)).substr(0, longest);
  };
  return formatPrintf(format, {argument, string});
}

} // namespace

TEST_CASE("printf's conversions, flags and widths are C's") {
  CHECK(print("100%% [%-6d] [%06d] [%#x] %hu", 42, -42, 42, -42).text ==
        "100% [42    ] [-00042] [0x2a] 65494");
  CHECK(print("%c %f %d %lld %.3s", 97, 1.5, 42, 1LL << 33, "global").text ==
        "a 1.500000 42 8589934592 glo");
  CHECK(print("[%012.3e] [%*d]", -1234.5678, 6, 42).text == "[-001.235e+03] [    42]");
  CHECK(print("%p %p %s", 0x1234L, 0L, 0L).text == "0x1234 (nil) (null)");
}

TEST_CASE("printf leaves what the card does not know as it stands") {
  for (const char* format : {"%zu", "[%.*f]", "%n", "%Lf", "50%"})
    CHECK(print(format).text == format);
}

TEST_CASE("printf returns its number of arguments") {
  CHECK(print("none").arguments == 0);
  CHECK(print("%d %d %d", 1, 2, 3).arguments == 3);
}

TEST_CASE("one printf's text is bounded") {
  CHECK(print("%99999999999999999999d%*d", 1, INT32_MIN, 2).text.size() == kPrintBytesPerCall);
}

} // namespace vgpu::rt
