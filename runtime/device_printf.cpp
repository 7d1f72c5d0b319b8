#include "runtime/device_printf.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <optional>

namespace vgpu::rt {
namespace {

using llvm::StringRef;

/// The card prints later conversions as they stand.
constexpr int kMostArguments = 32;

struct Conversion {
  StringRef flags, length;
  std::optional<int> width; ///< Nothing for `*`.
  int precision = -1;
  char letter = 0;
};

int clampedWidth(int64_t width) {
  constexpr auto kMost = static_cast<int64_t>(kPrintBytesPerCall);
  return static_cast<int>(std::clamp(width, -kMost, kMost));
}

StringRef take(StringRef& text, StringRef characters) {
  const StringRef taken = text.take_front(text.find_first_not_of(characters));
  text = text.drop_front(taken.size());
  return taken;
}

int takeNumber(StringRef& text) {
  const StringRef digits = take(text, "0123456789");
  int64_t number = 0;
  return clampedWidth(digits.empty() || llvm::to_integer(digits, number, 10) ? number : INT64_MAX);
}

/// Reads what follows a `%`. The card knows neither `.*` nor the lengths `z`, `j`, `t` and `L`.
std::optional<Conversion> takeConversion(StringRef& text) {
  StringRef rest = text;
  Conversion conversion;
  conversion.flags = take(rest, "-+ #0");
  if (!rest.consume_front("*"))
    conversion.width = takeNumber(rest);
  if (rest.consume_front("."))
    conversion.precision = takeNumber(rest);
  conversion.length = take(rest, "hl");
  if (rest.empty() || !StringRef("cdiouxXpeEfFgGaAs").contains(rest.front()) ||
      !llvm::is_contained({"", "h", "hh", "l", "ll"}, conversion.length))
    return std::nullopt;
  conversion.letter = rest.front();
  text = rest.drop_front();
  return conversion;
}

class Printer {
public:
  explicit Printer(const PrintfMemory& memory) : memory_(memory) {}

  Printed run(StringRef format) && {
    while (!format.empty() && result_.text.size() < kPrintBytesPerCall) {
      const char next = format.front();
      format = format.drop_front();
      const bool converts =
          next == '%' && !format.consume_front("%") && result_.arguments < kMostArguments;
      if (const auto conversion = converts ? takeConversion(format) : std::nullopt)
        convert(*conversion);
      else
        result_.text += next;
    }
    result_.text.resize(std::min(result_.text.size(), kPrintBytesPerCall));
    return std::move(result_);
  }

private:
  /// Each argument is aligned to its size.
  uint64_t argument(unsigned size) {
    ++result_.arguments;
    offset_ = llvm::alignTo(offset_, size) + size;
    return memory_.argument(offset_ - size, size);
  }

  void convert(const Conversion& conversion) {
    const int width =
        conversion.width ? *conversion.width : clampedWidth(static_cast<int32_t>(argument(4)));
    const auto print = [&](StringRef length, auto value) {
      const std::string format =
          ("%" + conversion.flags + "*.*" + length).str() + conversion.letter;
      const size_t start = result_.text.size();
      const int size =
          std::snprintf(nullptr, 0, format.c_str(), width, conversion.precision, value);
      result_.text.resize(start + std::max(size, 0));
      std::snprintf(result_.text.data() + start, result_.text.size() - start + 1, format.c_str(),
                    width, conversion.precision, value);
    };
    if (conversion.letter == 's') {
      const uint64_t address = argument(8);
      const size_t longest = conversion.precision < 0 ? kPrintBytesPerCall : conversion.precision;
      print("", address ? memory_.string(address, longest).c_str() : "(null)");
    } else if (conversion.letter == 'p') {
      print("", std::bit_cast<const void*>(argument(8)));
    } else if (StringRef("eEfFgGaA").contains(conversion.letter)) {
      print("", std::bit_cast<double>(argument(8)));
    } else if (conversion.letter != 'c' && conversion.length.starts_with("l")) {
      print("ll", static_cast<unsigned long long>(argument(8)));
    } else {
      print(conversion.letter == 'c' ? "" : conversion.length, static_cast<int>(argument(4)));
    }
  }

  const PrintfMemory& memory_;
  uint64_t offset_ = 0;
  Printed result_;
};

} // namespace

Printed formatPrintf(std::string_view format, const PrintfMemory& memory) {
  return Printer(memory).run(format);
}

} // namespace vgpu::rt
