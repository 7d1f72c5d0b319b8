#include "frontend/module.h"

#include "frontend/debug_data.h"
#include "frontend/function_builder.h"
#include "frontend/reporter.h"
#include "frontend/source_text.h"

#include <algorithm>
#include <atomic>
#include <set>

namespace vgpu::ptx {
namespace {

constexpr size_t kLargestTextCheckedAtOnce = size_t{128} * 1024;

bool agree(const Prototype& a, const Prototype& b) {
  return std::ranges::equal(a.results, b.results, {}, &Slot::size, &Slot::size) &&
         std::ranges::equal(a.parameters, b.parameters, {}, &Slot::size, &Slot::size);
}

class ParsedModule final : public Module {
public:
  ParsedModule(std::vector<Source> sources, const FormTable& forms, Checking checking)
      : text_(std::move(sources)), forms_(forms) {
    Reporter reporter(text_);
    linked_ = link(text_, reporter);
    parsed_ = std::vector<Parsed>(linked_.functions.size());
    for (uint32_t index = 0; index < parsed_.size(); ++index) {
      // Sources may each have a function of one name. A definition is the more useful.
      uint32_t& known = byName_.try_emplace(linked_.entries[index].name, index).first->second;
      if (!linked_.entries[known].defined)
        known = index;
    }
    if (checking == Checking::Whole ||
        (checking == Checking::BySize && text_.all().size() < kLargestTextCheckedAtOnce))
      for (uint32_t index = 0; index < parsed_.size(); ++index)
        keep(index, read(index, reporter));
    reporter.finish();
  }

  std::span<const Variable> variables() const override { return linked_.variables; }
  std::span<const FunctionEntry> functions() const override { return linked_.entries; }

  std::optional<uint32_t> findFunction(std::string_view name) const override {
    const auto found = byName_.find(name);
    return found == byName_.end() ? std::nullopt : std::optional(found->second);
  }

  const Function& function(uint32_t index) const override {
    const Parsed& parsed = parsed_.at(index);
    if (!parsed.ready) {
      const std::scoped_lock lock(mutex_);
      if (!parsed.ready) {
        Reporter reporter(text_);
        Function function = read(index, reporter);
        reporter.finish();
        keep(index, std::move(function));
      }
    }
    return parsed.function;
  }

  std::span<const uint32_t> addressTakenFunctions() const override {
    std::call_once(addressesScanned_, [this] { addressTaken_ = scanForAddresses(); });
    return addressTaken_;
  }

  unsigned architecture() const override {
    unsigned highest = 0;
    for (const Unit& unit : linked_.units)
      highest = std::max(highest, unit.architecture);
    return highest;
  }

  Position position(Range range) const override { return text_.position(range); }

  std::string_view textOf(Range range) const override { return text_[range]; }

  std::string_view lineAt(Range range, uint32_t reach) const override {
    return text_.lineAt(range, reach);
  }

  std::string_view sourceFile(uint32_t file) const override {
    const auto found = linked_.files.find(file);
    return found == linked_.files.end() ? std::string_view() : found->second;
  }

  DebugData debugData(const Function& function) const override {
    const auto holds = [&](const LinkedFunction& each) {
      return each.chosen.outline.name.range.offset == function.range.offset;
    };
    const auto& [outline, unit] = std::ranges::find_if(linked_.functions, holds)->chosen;
    return readDebugData(text_, outline.range, linked_.units[unit].sections);
  }

  std::string render(const Diagnostic& diagnostic) const override {
    return text_.render(diagnostic);
  }

private:
  struct Parsed {
    std::atomic<bool> ready = false;
    Function function;
    std::optional<Prototype> prototype;
  };

  void keep(uint32_t index, Function function) const {
    parsed_[index].function = std::move(function);
    parsed_[index].ready = true;
  }

  Function read(uint32_t index, Reporter& reporter) const {
    const auto& [outline, unit] = linked_.functions[index].chosen;
    const std::optional<syntax::Function> written =
        syntax::parseFunction(text_, outline.range, reporter);
    if (!written)
      return {};
    for (const FunctionText& other : linked_.functions[index].others)
      reporter.attempt([&] { checkAgreement(index, other.outline, reporter); });
    const Callees callees{linked_.entries, [this](uint32_t callee) { return prototype(callee); }};
    return buildFunction(outline, *written, {forms_, linked_, linked_.units[unit], callees},
                         reporter);
  }

  const Prototype* prototype(uint32_t index) const {
    std::optional<Prototype>& known = parsed_[index].prototype;
    // Errors in a function's head are reported when the function itself is read.
    Reporter ignored(text_);
    if (!known)
      ignored.attempt([&] {
        const Range range = linked_.functions[index].chosen.outline.range;
        known = prototypeOf(syntax::parseSignature(text_, range, ignored));
      });
    return known ? &*known : nullptr;
  }

  void checkAgreement(uint32_t index, const FunctionOutline& other, Reporter& reporter) const {
    const Prototype declared = prototypeOf(syntax::parseSignature(text_, other.range, reporter));
    if (const Prototype* chosen = prototype(index); chosen && !agree(*chosen, declared))
      fail("conflicting-declaration", other.name.range,
           quote(other.name.text) + " has other parameters or results where it is also declared");
  }

  std::vector<uint32_t> scanForAddresses() const {
    std::set<uint32_t> found;
    for (const Variable& variable : linked_.variables)
      for (const Relocation& relocation : variable.relocations)
        if (relocation.target.kind == Operand::Kind::Function)
          found.insert(relocation.target.index);
    for (const LinkedFunction& function : linked_.functions) {
      const SymbolTable& symbols = linked_.units[function.chosen.unit].symbols;
      forEachNameOutsideCalls(text_, function.chosen.outline, [&](std::string_view name) {
        if (!byName_.contains(name))
          return;
        const auto symbol = symbols.find(std::string(name));
        if (symbol != symbols.end() && symbol->second.kind == Symbol::Kind::Function)
          found.insert(symbol->second.index);
      });
    }
    return {found.begin(), found.end()};
  }

  SourceText text_;
  const FormTable& forms_;
  Linked linked_;
  std::unordered_map<std::string_view, uint32_t> byName_;

  mutable std::mutex mutex_; ///< Held while a function is read.
  mutable std::vector<Parsed> parsed_;
  mutable std::once_flag addressesScanned_;
  mutable std::vector<uint32_t> addressTaken_;
};

} // namespace

std::shared_ptr<const Module> Module::parse(std::vector<Source> sources, const FormTable& forms,
                                            Checking checking) {
  return std::make_shared<ParsedModule>(std::move(sources), forms, checking);
}

} // namespace vgpu::ptx
