#include "tests/vm/harness.h"

#include "vm/instruction_set.h"

#include <algorithm>

namespace vgpu::test {
namespace {

constexpr uint64_t kFirstAddress = uint64_t{1} << 40;
constexpr uint64_t kSpacing = uint64_t{1} << 33;

std::shared_ptr<const ptx::Module> parse(const std::string& text) {
  const bool versioned = text.find(".version") != std::string::npos;
  // On the text's first line, so that line numbers stay as the test shows them.
  const std::string header = versioned ? "" : ".version 9.0 .target sm_90a .address_size 64 ";
  return ptx::Module::parse({{"test.ptx", header + text}}, vm::formTable());
}

size_t endOfDeclarations(const std::string& fragment) {
  size_t end = 0;
  for (size_t next = 0; (next = fragment.find_first_not_of(" \t\n", end)) != std::string::npos &&
                        fragment.compare(next, 4, ".reg") == 0;)
    end = fragment.find(';', next) + 1;
  return end;
}

/// Moves a register to or from its thread's 8 bytes in the column that starts at `offset`.
std::string transfer(const ptx::Register& held, bool store, size_t offset) {
  const std::string at = "[%_at+" + std::to_string(offset) + "]";
  const std::string type = "b" + std::to_string(bitsOf(held.type));
  if (held.type == ptx::Type::Pred)
    return store ? "selp.b32 %_t, 1, 0, " + held.name + "; st.global.b32 " + at + ", %_t;"
                 : "ld.global.b32 %_t, " + at + "; setp.ne.b32 " + held.name + ", %_t, 0;";
  return store ? "st.global." + type + " " + at + ", " + held.name + ";"
               : "ld.global." + type + " " + held.name + ", " + at + ";";
}

} // namespace

uint64_t Rig::allocate(size_t bytes, const std::string& name) {
  const uint64_t address = kFirstAddress + kSpacing * buffers_.size();
  memory_.insert({.address = address,
                  .size = bytes,
                  .host = buffers_.emplace_back((bytes + 15) / 16 * 16).data(),
                  .name = name.empty() ? "" : "buffer '" + name + "'"});
  return address;
}

std::span<std::byte> Rig::bytesAt(uint64_t address) const {
  const vm::Region region = memory_.find(address).value();
  return {region.host, region.size};
}

void Rig::run(const std::string& module, const Shape& shape,
              const std::vector<uint64_t>& arguments) {
  const auto place = [&](const ptx::Variable*, uint64_t size, uint32_t) {
    const uint64_t address = allocate(size);
    return vm::Image::Placement{address, bytesAt(address).data()};
  };
  const vm::Image image(parse(module), place, hostFunctions);
  const auto functions = image.module().functions();
  const vm::Kernel& kernel = image.kernel(
      std::ranges::find_if(functions, &ptx::FunctionEntry::kernel) - functions.begin());

  std::vector<std::byte> parameters(kernel.parameterBytes);
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    const auto [variable, offset] = kernel.parameters[index];
    std::memcpy(&parameters[offset], &arguments.at(index), std::min<size_t>(variable->size, 8));
  }
  launch.kernel = &kernel;
  launch.grid = shape.grid;
  launch.block = shape.block;
  launch.cluster = shape.cluster;
  launch.dynamicSharedBytes = shape.sharedBytes;
  launch.parameters = parameters;
  machine_.run(launch);
}

LaneValues runLanes(const std::string& fragment, const LaneInputs& inputs,
                    const vm::MachineOptions& options) {
  const size_t split = endOfDeclarations(fragment);
  const std::string declarations = fragment.substr(0, split);
  std::vector<ptx::Register> registers =
      parse(".entry k() {" + fragment + "}")->function(0).registers;
  // Registers of inner scopes are out of reach.
  std::erase_if(registers, [&](const ptx::Register& held) {
    const std::string stem = held.name.substr(0, held.name.find_last_not_of("0123456789") + 1);
    return bitsOf(held.type) > 64 || (declarations.find(held.name) == std::string::npos &&
                                      declarations.find(stem + "<") == std::string::npos);
  });

  const auto threads = static_cast<uint32_t>(inputs.empty() ? 32 : inputs.begin()->second.size());
  std::vector<uint64_t> columns(registers.size() * threads + 1);
  std::string loads;
  std::string stores;
  for (size_t index = 0; index < registers.size(); ++index) {
    if (const auto given = inputs.find(registers[index].name); given != inputs.end()) {
      std::ranges::copy(given->second, &columns[index * threads]);
      loads += transfer(registers[index], false, index * threads * 8);
    }
    stores += transfer(registers[index], true, index * threads * 8);
  }

  Rig rig(options);
  const uint64_t buffer = rig.upload(columns);
  const uint32_t block = threads > 1024 ? 256 : threads;
  rig.run(".entry k(.param .u64 _columns) {" + declarations +
              ".reg .b32 %_t, %_b; .reg .b64 %_at; mov.u32 %_t, %tid.x; mov.u32 %_b, %ctaid.x;"
              "mad.lo.u32 %_t, %_b, 256, %_t; ld.param.u64 %_at, [_columns];"
              "mad.wide.u32 %_at, %_t, 8, %_at;" +
              loads + fragment.substr(split) + "\n" + stores + "}",
          {.grid = {threads / block, 1, 1}, .block = {block, 1, 1}}, {buffer});

  columns = rig.download<uint64_t>(buffer);
  std::map<std::string, std::vector<uint64_t>> values;
  for (size_t index = 0; index < registers.size(); ++index)
    for (size_t thread = 0; thread < threads; ++thread)
      values[registers[index].name].push_back(columns[index * threads + thread] &
                                              ~uint64_t{0} >> (64 - bitsOf(registers[index].type)));
  return LaneValues(std::move(values));
}

std::vector<vm::MachineOptions> everyMachine() {
  std::vector<vm::MachineOptions> machines;
  for (const vm::Target target : vm::supportedTargets())
    for (const auto& [threads, warps] : {std::pair{1U, 0U}, {3U, 1U}, {2U, 3U}, {2U, 64U}})
      machines.push_back({threads, target, warps});
  return machines;
}

} // namespace vgpu::test
