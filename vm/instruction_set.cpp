#include "vm/instruction_set.h"

namespace vgpu::vm {
namespace {

// The tables are never destroyed: a host may exit while kernels still run.
const std::vector<const Definition*>& definitions() {
  static const auto* const all = [] {
    auto* list = new std::vector<const Definition*>;
    for (const Family& family : families())
      for (const Definition& definition : family.definitions)
        list->push_back(&definition);
    return list;
  }();
  return *all;
}

} // namespace

const std::vector<Family>& families() {
  static const auto* const all = [] {
    auto* list = new std::vector<Family>;
#define VGPU_FAMILY(name) list->push_back(name());
#include "vm/isa/families.def"
#undef VGPU_FAMILY
    return list;
  }();
  return *all;
}

const ptx::FormTable& formTable() {
  static const auto* const table = [] {
    std::vector<ptx::Form> forms;
    for (const Definition* definition : definitions())
      forms.push_back({definition->pattern, definition->operands, definition->check});
    return new ptx::FormTable(std::move(forms));
  }();
  return *table;
}

const Definition& definition(uint32_t form) { return *definitions().at(form); }

} // namespace vgpu::vm
