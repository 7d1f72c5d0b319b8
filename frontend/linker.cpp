#include "frontend/linker.h"

#include "frontend/constant.h"
#include "frontend/declaration.h"
#include "frontend/initialiser.h"
#include "frontend/reporter.h"
#include "frontend/source_text.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <charconv>
#include <deque>

namespace vgpu::ptx {
namespace {

using syntax::Declaration;
using syntax::Declarator;
using syntax::Directive;
using syntax::Word;

constexpr uint32_t kFilesInUnit = 1U << 16;

/// Of two declarations of one name, the stronger is the one that counts.
enum class Strength : uint8_t { Declared, Weak, Common, Defined };

Strength strengthOf(Linkage linkage) {
  switch (linkage) {
  case Linkage::Extern:
    return Strength::Declared;
  case Linkage::Weak:
    return Strength::Weak;
  case Linkage::Common:
    return Strength::Common;
  default:
    return Strength::Defined;
  }
}

Linkage linkageOf(const FunctionOutline& function) {
  return function.defined ? linkageNamed(function.linkage.text) : Linkage::Extern;
}

std::string unescaped(std::string_view quoted) {
  std::string text;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    if (quoted[at] == '\\' && (quoted[at + 1] == '\\' || quoted[at + 1] == '"'))
      ++at;
    text += quoted[at];
  }
  return text;
}

unsigned versionIn(Word word) {
  const auto [major, minor] = llvm::StringRef(word.text).split('.');
  uint8_t tens = 0;
  uint8_t units = 0;
  if (major.getAsInteger(10, tens) || minor.getAsInteger(10, units))
    fail("bad-directive", word.range, "expected a version such as 9.0");
  return 10 * tens + units;
}

void readTarget(const Directive& directive, Unit& unit) {
  for (const Word& word : directive.arguments) {
    const std::string_view text = word.text;
    if (text.starts_with("sm_") || text.starts_with("compute_")) {
      const std::string_view number = text.substr(text.find('_') + 1);
      unit.hasTarget =
          std::from_chars(number.data(), number.data() + number.size(), unit.architecture).ec ==
          std::errc();
      if (unit.hasTarget)
        continue;
    }
    if (text != "debug" && text != "texmode_unified" && text != "texmode_independent")
      fail("bad-directive", word.range,
           "unknown target " + quote(text) + "; an H100 is 'sm_90' or 'sm_90a'");
    unit.debug |= text == "debug";
  }
}

class Linker {
public:
  Linker(const SourceText& text, Reporter& reporter) : text_(text), reporter_(reporter) {}

  Linked run() && {
    for (const Range source : text_.extents())
      addUnit(source);
    for (const auto& [index, value] : initialValues_)
      reporter_.attempt([&] {
        initialise(result_.variables[index], value.dimensions, *value.expression, finderFor(value));
      });
    return std::move(result_);
  }

private:
  /// Evaluated last, as it may name anything in the module.
  struct InitialValue {
    const syntax::Expression* expression;
    std::vector<uint64_t> dimensions;
    uint32_t unit;
    const SymbolTable* neighbours; ///< The other module variables of the function that has it.
  };

  Unit& unit() { return result_.units.back(); }
  uint32_t unitIndex() const { return result_.units.size() - 1; }

  void addUnit(Range source) {
    result_.units.push_back(
        {.firstFile = static_cast<uint32_t>(result_.units.size()) * kFilesInUnit});
    Outline found = outline(text_, source, reporter_);
    unit().sections = found.sections;
    std::vector<const Declaration*> declarations;
    std::vector<const Directive*> directives;
    for (const Range range : found.directives)
      for (const auto& each :
           kept_.emplace_back(syntax::parseDirectives(text_, range, reporter_))) {
        if (const auto* declaration = std::get_if<Declaration>(&each))
          declarations.push_back(declaration);
        else
          directives.push_back(&std::get<Directive>(each));
      }
    for (const Directive* directive : directives)
      reporter_.attempt([&] { readDirective(*directive); });
    addAliases(directives, found.functions);

    // Definitions go first, so that a source's own hide those of the other sources.
    std::ranges::stable_partition(found.functions, &FunctionOutline::defined);
    std::ranges::stable_partition(
        declarations, [](const Declaration* each) { return each->linkage.text != ".extern"; });
    for (const Declaration* declaration : declarations)
      for (const Declarator& declarator : declaration->declarators)
        reporter_.attempt([&] { addVariables(*declaration, declarator); });
    for (const FunctionOutline& function : found.functions) {
      reporter_.attempt([&] { addFunction(function); });
      if (function.mayHaveModuleVariables)
        addVariablesOf(function);
    }
  }

  void readDirective(const Directive& directive) {
    const std::string_view name = directive.name.text;
    const std::vector<Word>& arguments = directive.arguments;
    if (name == ".target") {
      readTarget(directive, unit());
    } else if (name == ".version") {
      unit().version = versionIn(arguments.at(0));
    } else if (name == ".address_size" && integerLiteral(arguments.at(0)) != 64) {
      fail("address-size", arguments[0].range,
           "an H100 has only 64-bit addresses; compile for '.address_size 64'");
    } else if (name == ".file") {
      const auto number = static_cast<uint32_t>(integerLiteral(arguments.at(0)));
      result_.files[unit().firstFile + number] = unescaped(arguments.at(1).text);
    }
  }

  /// An alias is a second definition with the same text.
  void addAliases(const std::vector<const Directive*>& directives,
                  std::vector<FunctionOutline>& functions) {
    std::map<std::pair<std::string_view, bool>, FunctionOutline> known;
    for (const FunctionOutline& each : functions)
      if (!each.kernel)
        known[{each.name.text, each.defined}] = each;
    const auto find = [&](Word name, bool defined) {
      const auto found = known.find({name.text, defined});
      if (found == known.end())
        fail("bad-directive", name.range,
             quote(name.text) + " is not a '.func' that is " + (defined ? "defined" : "declared") +
                 " here");
      return found->second;
    };
    for (const Directive* directive : directives)
      if (directive->name.text == ".alias")
        reporter_.attempt([&] {
          FunctionOutline alias = find(directive->arguments.at(1), true);
          alias.name = directive->arguments[0];
          alias.linkage = find(alias.name, false).linkage;
          alias.mayHaveModuleVariables = false;
          functions.push_back(alias);
        });
  }

  /// Gives the name its symbol in this source: an earlier one that it refers to, or else `fresh`.
  const Symbol& bind(const std::string& name, Range range, Linkage linkage, Symbol fresh) {
    const Symbol* symbol = &fresh;
    if (const auto own = unit().symbols.find(name); own != unit().symbols.end())
      symbol = &own->second;
    else if (linkage != Linkage::Internal)
      symbol = &exported_.try_emplace(name, fresh).first->second;
    if (symbol->kind != fresh.kind || symbol->space != fresh.space)
      fail("conflicting-declaration", range, quote(name) + " is also declared as something else");
    fresh.index = symbol->index;
    return unit().symbols.try_emplace(name, fresh).first->second;
  }

  void checkNotBothDefined(std::string_view name, Range range, Linkage linkage, Range earlier,
                           Linkage earlierLinkage) const {
    if (strengthOf(linkage) != Strength::Defined || strengthOf(earlierLinkage) != Strength::Defined)
      return;
    const Position first = text_.position(earlier);
    throw Failure({"duplicate-name",
                   quote(name) + " is defined twice",
                   range,
                   {"the first definition is at " + std::string(first.file) + ":" +
                    std::to_string(first.line)}});
  }

  void addFunction(const FunctionOutline& function) {
    const std::string name(function.name.text);
    const auto fresh = static_cast<uint32_t>(result_.functions.size());
    const Linkage linkage = linkageOf(function);
    const uint32_t index =
        bind(name, function.name.range, linkage, {Symbol::Kind::Function, fresh}).index;
    FunctionText text{function, unitIndex()};
    if (index == fresh) {
      result_.entries.push_back({name, function.kernel, function.defined});
      result_.functions.push_back({text});
      return;
    }
    LinkedFunction& linked = result_.functions[index];
    const FunctionOutline& earlier = linked.chosen.outline;
    if (earlier.kernel != function.kernel)
      fail("conflicting-declaration", function.name.range,
           quote(name) + " is declared as both '.entry' and '.func'");
    checkNotBothDefined(name, function.name.range, linkage, earlier.name.range, linkageOf(earlier));
    if (strengthOf(linkage) > strengthOf(linkageOf(earlier)))
      std::swap(text, linked.chosen);
    linked.others.push_back(text);
    result_.entries[index].defined |= function.defined;
  }

  /// What a name for the variable would stand for, were it the next of the module.
  Symbol nextSymbol(const Declared& declared) const {
    Symbol symbol = declared.symbol;
    if (symbol.kind == Symbol::Kind::Variable)
      symbol.kind = Symbol::Kind::ModuleVariable;
    symbol.index = result_.variables.size();
    return symbol;
  }

  void define(uint32_t index, const Declared& declared, const Declarator& declarator,
              const SymbolTable* neighbours) {
    result_.variables.resize(std::max<size_t>(result_.variables.size(), index + 1));
    result_.variables[index] = declared.variable;
    initialValues_.erase(index);
    if (declarator.initial)
      initialValues_[index] = {&*declarator.initial, declared.dimensions, unitIndex(), neighbours};
  }

  void addVariables(const Declaration& declaration, const Declarator& declarator) {
    Declared declared = declare(declaration, declarator);
    Variable& variable = declared.variable;
    if (!belongsToModule(declaration) && variable.space != Space::Shared)
      fail("bad-declaration", declaration.space.range,
           quote(declaration.space.text) + " variables must be declared inside a function");
    for (const std::string& name : namesOf(declarator)) {
      variable.name = name;
      // Each source's dynamic shared array is its own name for the same memory.
      const bool dynamic = variable.space == Space::Shared && variable.size == 0;
      const Symbol& symbol =
          bind(name, variable.range, dynamic ? Linkage::Internal : variable.linkage,
               nextSymbol(declared));
      if (symbol.kind == Symbol::Kind::Opaque)
        continue;
      if (symbol.index == result_.variables.size() ||
          replaces(variable, result_.variables[symbol.index]))
        define(symbol.index, declared, declarator, nullptr);
    }
  }

  bool replaces(const Variable& later, const Variable& earlier) const {
    checkNotBothDefined(later.name, later.range, later.linkage, earlier.range, earlier.linkage);
    const bool common = later.linkage == Linkage::Common || earlier.linkage == Linkage::Common;
    if (!common && later.size != earlier.size && later.size != 0 && earlier.size != 0)
      fail("conflicting-declaration", later.range,
           quote(later.name) + " has " + counted(later.size, "byte") + " here, but " +
               std::to_string(earlier.size) + " where it is also declared");
    return std::pair(strengthOf(later.linkage), later.size) >
           std::pair(strengthOf(earlier.linkage), earlier.size);
  }

  void addVariablesOf(const FunctionOutline& function) {
    std::optional<syntax::Function> parsed =
        syntax::parseFunction(text_, function.range, reporter_);
    if (!parsed)
      return;
    std::erase_if(parsed->body, [](const syntax::Statement& statement) {
      const auto* declaration = std::get_if<Declaration>(&statement);
      return !declaration || !belongsToModule(*declaration);
    });
    SymbolTable& neighbours = neighbours_.emplace_back();
    for (const syntax::Statement& statement : kept_.emplace_back(std::move(parsed->body))) {
      const auto& declaration = std::get<Declaration>(statement);
      for (const Declarator& declarator : declaration.declarators)
        reporter_.attempt([&] { addFunctionVariables(declaration, declarator, neighbours); });
    }
  }

  void addFunctionVariables(const Declaration& declaration, const Declarator& declarator,
                            SymbolTable& neighbours) {
    Declared declared = declare(declaration, declarator);
    for (const std::string& name : namesOf(declarator)) {
      declared.variable.name = name;
      const Symbol symbol = nextSymbol(declared);
      neighbours[name] = result_.functionVariables[{declarator.name.range.offset, name}] = symbol;
      if (symbol.kind != Symbol::Kind::Opaque)
        define(symbol.index, declared, declarator, &neighbours);
    }
  }

  SymbolFinder finderFor(const InitialValue& value) const {
    return [&](const std::string& name) -> const Symbol* {
      for (const SymbolTable* table : {value.neighbours, &result_.units[value.unit].symbols})
        if (table && table->contains(name))
          return &table->at(name);
      return nullptr;
    };
  }

  const SourceText& text_;
  Reporter& reporter_;
  Linked result_;
  SymbolTable exported_;
  std::map<uint32_t, InitialValue> initialValues_;
  // What the initial values point into.
  std::deque<std::vector<syntax::Statement>> kept_;
  std::deque<SymbolTable> neighbours_;
};

} // namespace

Linked link(const SourceText& text, Reporter& reporter) { return Linker(text, reporter).run(); }

} // namespace vgpu::ptx
