// What an nvcc command line lacks to give a program that vgpu can run.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace vgpu::toolchain {

/// Flags to append, for the shared runtime, source lines, and PTX that an H100 can take.
std::vector<std::string> missingNvccFlags(std::span<const std::string> arguments);

bool namesArchitecture(std::span<const std::string> arguments);

/// The values of an option, whether they follow `=` or are the next argument.
std::vector<std::string> valuesOfOption(std::span<const std::string> arguments,
                                        std::initializer_list<std::string_view> spellings);

/// Adds the words of `text`, which may be null.
void appendWords(std::vector<std::string>& words, const char* text);

} // namespace vgpu::toolchain
