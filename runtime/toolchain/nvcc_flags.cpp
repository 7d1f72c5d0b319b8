#include "runtime/toolchain/nvcc_flags.h"

#include <algorithm>
#include <charconv>

namespace vgpu::toolchain {
namespace {

constexpr unsigned kHopper = 90;

bool hasFlag(std::span<const std::string> arguments,
             std::initializer_list<std::string_view> spellings) {
  return std::ranges::find_first_of(arguments, spellings) != arguments.end();
}

std::vector<std::string> architectureOptions(std::span<const std::string> arguments) {
  return valuesOfOption(arguments, {"-arch", "--gpu-architecture", "-gencode", "--generate-code"});
}

/// The newest architecture named that Hopper can run, such as "80" or "90a". The source is known
/// to compile for it, which it might not for another.
std::string ptxArchitecture(std::span<const std::string> arguments) {
  std::pair<unsigned, bool> best;
  for (const std::string& option : architectureOptions(arguments)) {
    const size_t compute = option.find("compute_");
    const size_t underscore = option.find('_', compute == std::string::npos ? 0 : compute);
    if (underscore == std::string::npos)
      continue;
    unsigned number = 0;
    const char* end =
        std::from_chars(option.data() + underscore + 1, option.data() + option.size(), number).ptr;
    if (number <= kHopper)
      best = std::max(best, {number, *end == 'a'});
  }
  return std::to_string(best.first ? best.first : kHopper) + (best.second ? "a" : "");
}

} // namespace

std::vector<std::string> valuesOfOption(std::span<const std::string> arguments,
                                        std::initializer_list<std::string_view> spellings) {
  std::vector<std::string> values;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string& argument = arguments[index];
    for (const std::string_view spelling : spellings) {
      if (!argument.starts_with(spelling))
        continue;
      const std::string rest = argument.substr(spelling.size());
      const bool mayBeJoined = spelling == "-I" || spelling == "-L" || spelling == "-l";
      if (rest.empty() && index + 1 < arguments.size())
        values.push_back(arguments[index + 1]);
      else if (rest.starts_with('='))
        values.push_back(rest.substr(1));
      else if (mayBeJoined)
        values.push_back(rest);
    }
  }
  return values;
}

bool namesArchitecture(std::span<const std::string> arguments) {
  return !architectureOptions(arguments).empty();
}

std::vector<std::string> missingNvccFlags(std::span<const std::string> arguments) {
  if (hasFlag(arguments, {"-ptx", "--ptx", "-optix-ir", "--optix-ir", "-ltoir", "--ltoir"}))
    return {};
  std::vector<std::string> flags;
  // nvcc links these libraries only with its static runtime, and programs count on them.
  if (valuesOfOption(arguments, {"-cudart", "--cudart"}).empty())
    flags = {"--cudart=shared", "-lrt", "-lpthread", "-ldl"};
  // With line information even a lone cubin carries its PTX.
  if (!hasFlag(arguments, {"-G", "--device-debug", "-lineinfo", "--generate-line-info"}))
    flags.emplace_back("-lineinfo");
  // These refuse a second kind of code. With no architecture named, nvcc adds PTX by itself.
  if (namesArchitecture(arguments) &&
      !hasFlag(arguments, {"-cubin", "--cubin", "-dlto", "--dlink-time-opt"})) {
    const std::string name = "compute_" + ptxArchitecture(arguments);
    flags.push_back("-gencode=arch=" + name + ",code=" + name);
  }
  return flags;
}

void appendWords(std::vector<std::string>& words, const char* text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::string_view all = text ? text : "";
  for (size_t start = all.find_first_not_of(kSpace); start != std::string_view::npos;) {
    const size_t end = all.find_first_of(kSpace, start);
    words.emplace_back(all.substr(start, end - start));
    start = all.find_first_not_of(kSpace, end);
  }
}

} // namespace vgpu::toolchain
