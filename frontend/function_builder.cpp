#include "frontend/function_builder.h"

#include "frontend/modifiers.h"
#include "frontend/operands.h"
#include "frontend/reporter.h"

#include <algorithm>

namespace vgpu::ptx {
namespace {

using syntax::Declaration;
using syntax::Declarator;
using syntax::Directive;
using Kind = Operand::Kind;

constexpr unsigned kFirstNewerArchitecture = 100;

uint32_t numberIn(const Directive& directive, size_t position) {
  if (position >= directive.arguments.size())
    fail("bad-directive", directive.name.range, quote(directive.name.text) + " needs a number");
  return std::min<uint64_t>(integerLiteral(directive.arguments[position]), UINT32_MAX);
}

Extent extentIn(const Directive& directive) {
  Extent extent = {numberIn(directive, 0), 1, 1};
  for (size_t axis = 1; axis < std::min(directive.arguments.size(), extent.size()); ++axis)
    extent[axis] = numberIn(directive, axis);
  if (directive.arguments.size() > extent.size() || std::ranges::count(extent, 0U) != 0)
    fail("bad-directive", directive.name.range,
         quote(directive.name.text) + " takes one to three positive numbers");
  return extent;
}

void applySetting(const Directive& setting, Function& function) {
  const std::vector<std::string> known = {
      ".maxntid",           ".reqntid",      ".reqnctapercluster", ".maxnreg",
      ".minnctapersm",      ".maxnctapersm", ".maxclusterrank",    ".explicitcluster",
      ".blocksareclusters", ".noreturn",     ".abi_preserve",      ".abi_preserve_control"};
  const std::string_view name = setting.name.text;
  if (name == ".maxntid")
    function.maxThreads = extentIn(setting);
  else if (name == ".reqntid")
    function.requiredThreads = extentIn(setting);
  else if (name == ".reqnctapercluster")
    function.requiredCluster = extentIn(setting);
  else if (name == ".maxnreg")
    function.maxRegisters = numberIn(setting, 0);
  else if (name == ".minnctapersm" || name == ".maxnctapersm")
    function.minBlocksPerSm = numberIn(setting, 0);
  else if (name == ".maxclusterrank")
    function.maxClusterRank = numberIn(setting, 0);
  else if (name == ".explicitcluster")
    function.explicitCluster = true;
  else if (name == ".blocksareclusters")
    fail("unsupported", setting.name.range, "vgpu does not support '.blocksareclusters'");
  else if (std::ranges::count(known, name) == 0)
    fail("bad-directive", setting.name.range,
         "unknown directive " + quote(name) + didYouMean(name, known));
}

/// For each block in the order of their opening, its labels. A label is visible in all its block.
std::vector<std::vector<Symbol>> labelsByBlock(const std::vector<syntax::Statement>& body) {
  std::vector<std::vector<Symbol>> blocks(1);
  std::vector<size_t> open = {0};
  uint32_t instructions = 0;
  for (const syntax::Statement& statement : body) {
    if (std::holds_alternative<syntax::Instruction>(statement)) {
      ++instructions;
    } else if (const auto* label = std::get_if<syntax::Label>(&statement)) {
      blocks[open.back()].push_back(
          {.kind = Symbol::Kind::Label, .index = instructions, .label = label});
    } else if (std::holds_alternative<syntax::BlockStart>(statement)) {
      open.push_back(blocks.size());
      blocks.emplace_back();
    } else if (std::holds_alternative<syntax::BlockEnd>(statement)) {
      open.pop_back();
    }
  }
  return blocks;
}

class Builder {
public:
  Builder(const Surroundings& surroundings, Reporter& reporter)
      : around_(surroundings), reporter_(reporter),
        scopes_(surroundings.unit.symbols, function_.registers) {}

  Function build(const FunctionOutline& outline, const syntax::Function& written) && {
    function_.name = outline.name.text;
    function_.range = outline.name.range;
    function_.kernel = outline.kernel;
    function_.debug = around_.unit.debug;
    labels_ = labelsByBlock(written.body);
    add(syntax::BlockStart{});
    addParameters(written.signature.results, function_.results);
    firstInput_ = function_.variables.size();
    addParameters(written.signature.parameters, function_.parameters);
    inputsEnd_ = function_.variables.size();
    for (const Directive& setting : written.signature.settings)
      reporter_.attempt([&] { applySetting(setting, function_); });
    function_.body.reserve(written.body.size());
    for (const syntax::Statement& statement : written.body)
      reporter_.attempt([&] { std::visit([this](const auto& each) { add(each); }, statement); });
    return std::move(function_);
  }

private:
  /// What follows from an instruction's name alone.
  struct Named {
    std::vector<Type> types;
    std::vector<const ReadForm*> forms;
  };

  void addParameters(const std::vector<Declaration>& declarations, std::vector<Operand>& list) {
    for (const Declaration& declaration : declarations)
      reporter_.attempt([&] { addParameter(declaration, list); });
  }

  void addParameter(const Declaration& declaration, std::vector<Operand>& list) {
    const Declarator& declarator = declaration.declarators.at(0);
    const std::string_view space = declaration.space.text;
    if (declarator.count || (space != ".param" && (space != ".reg" || function_.kernel)))
      fail("bad-declaration", declaration.space.range,
           function_.kernel ? "a kernel's parameter is one '.param' variable"
                            : "a parameter is one '.param' variable or register");
    // The parameters of a declaration may all be called `_`.
    const bool anonymous = declarator.name.text == "_";
    if (anonymous)
      scopes_.enter();
    addVariables(declaration, declarator, !function_.kernel);
    const Symbol symbol = scopes_.find(declarator.name);
    if (anonymous)
      scopes_.leave();
    const bool inRegisters = symbol.kind == Symbol::Kind::Register;
    for (unsigned part = 0; part < (inRegisters ? symbol.vectorLength : 1); ++part)
      list.push_back({.kind = inRegisters ? Kind::Register : Kind::Variable,
                      .type = symbol.type,
                      .index = symbol.index + part,
                      .range = declarator.name.range});
  }

  void addVariables(const Declaration& declaration, const Declarator& declarator,
                    bool mayLackSize) {
    Declared declared = declare(declaration, declarator, mayLackSize);
    Symbol& symbol = declared.symbol;
    if (symbol.kind == Symbol::Kind::Register && declarator.count)
      return scopes_.addNumbered(declarator.name, integerLiteral(*declarator.count), symbol);
    for (const std::string& name : namesOf(declarator)) {
      if (belongsToModule(declaration)) {
        const auto& known = around_.module.functionVariables;
        const auto found = known.find({declarator.name.range.offset, name});
        if (found == known.end())
          fail("bad-declaration", declarator.name.range, quote(name) + " cannot be declared here");
        symbol = found->second;
      } else if (symbol.kind != Symbol::Kind::Register) {
        symbol.index = function_.variables.size();
        function_.variables.emplace_back(declared.variable).name = name;
      }
      scopes_.add(name, declarator.name.range, symbol);
    }
  }

  void add(const Declaration& declaration) {
    for (const Declarator& declarator : declaration.declarators)
      addVariables(declaration, declarator, false);
  }

  void add(syntax::BlockStart /*start*/) {
    scopes_.enter();
    for (const Symbol& symbol : labels_.at(nextBlock_++)) {
      const syntax::Word name = symbol.label->name;
      reporter_.attempt([&] { scopes_.add(std::string(name.text), name.range, symbol); });
    }
  }

  void add(syntax::BlockEnd /*end*/) { scopes_.leave(); }

  void add(const syntax::Label& /*declaredWithItsBlock*/) {}

  void add(const Directive& location) {
    const bool hasColumn =
        location.arguments.size() > 2 && location.arguments[2].text.front() <= '9';
    source_ = {around_.unit.firstFile + numberIn(location, 0), numberIn(location, 1),
               hasColumn ? numberIn(location, 2) : 0};
    const auto key = [](const SourceLine& at) { return std::tuple(at.file, at.line, at.column); };
    const auto written = key(source_);
    const size_t count = location.arguments.size();
    if (count > 4 && location.arguments[count - 4].text == "inlined_at") {
      SourceLine caller{around_.unit.firstFile + numberIn(location, count - 3),
                        numberIn(location, count - 2), numberIn(location, count - 1)};
      if (const auto known = shownAs_.find(key(caller)); known != shownAs_.end())
        caller = known->second;
      if (caller.file != source_.file && !isUsersFile(source_.file))
        source_ = caller;
    }
    shownAs_[written] = source_;
  }

  /// Code that was inlined from a library's header, as `atomicAdd` is, belongs to its caller's
  /// line.
  bool isUsersFile(uint32_t file) const {
    const auto found = around_.module.files.find(file);
    if (found == around_.module.files.end())
      return false;
    const std::string& path = found->second;
    return (path.ends_with(".cu") || path.ends_with(".cuh")) && path.find("/include/") == path.npos;
  }

  void add(const syntax::Instruction& written) {
    Instruction& instruction = function_.body.emplace_back();
    instruction.name = written.name;
    instruction.range = written.range;
    instruction.source = source_;
    try {
      if (written.guard)
        instruction.guard = fitOperand({.fixedType = Type::Pred, .negation = '!'},
                                       scopes_.resolve(*written.guard), instruction);
      if (std::optional<Diagnostic> problem = chooseForm(written, instruction))
        excuseOrFail(written, instruction, std::move(*problem));
      else
        checkInContext(instruction);
    } catch (UnsupportedOperand& unsupported) {
      instruction.obstacle = std::move(unsupported.obstacle);
    }
    if (instruction.form == Instruction::kUnsupported)
      instruction.operands.clear();
  }

  const Named& named(const syntax::Instruction& written, const Instruction& instruction) {
    const auto [entry, fresh] = names_.try_emplace(written.name);
    if (fresh) {
      for (const std::string_view modifier : instruction.modifiers())
        if (const auto type = typeNamed(modifier))
          entry->second.types.push_back(*type);
      entry->second.forms = formsNamed(around_.forms, instruction);
    }
    return entry->second;
  }

  std::vector<Argument> argumentsOf(const syntax::Instruction& written, const ReadForm& form) {
    const bool branches = !form.roles.empty() && (form.roles.back().kind == Role::Kind::Label ||
                                                  form.roles.back().kind == Role::Kind::Labels);
    std::vector<Argument> arguments;
    arguments.reserve(written.operands.size());
    for (const syntax::Expression& operand : written.operands) {
      const bool pair = operand.isBinary("|") && operand.children[1].isSymbol();
      arguments.push_back(scopes_.resolve(pair ? operand.children[0] : operand,
                                          branches && &operand == &written.operands.back()));
      if (pair)
        arguments.emplace_back(scopes_.resolve(operand.children[1])).afterBar = true;
    }
    return arguments;
  }

  /// Returns what is wrong if there is none.
  std::optional<Diagnostic> chooseForm(const syntax::Instruction& written,
                                       Instruction& instruction) {
    const auto& [types, forms] = named(written, instruction);
    instruction.types = types;
    if (forms.empty())
      return explainName(around_.forms, instruction, written.nameRange);
    const bool isCall = !forms[0]->roles.empty() && forms[0]->roles[0].kind == Role::Kind::Call;
    std::vector<Argument> arguments;
    if (isCall)
      instruction.operands =
          callOperands(written, instruction, scopes_, function_.variables, around_.callees);
    else
      arguments = argumentsOf(written, *forms[0]);

    std::optional<Mismatch> nearest;
    for (const ReadForm* form : forms) {
      auto mismatch = isCall ? std::nullopt : fitOperands(form->roles, arguments, instruction);
      if (const auto check = around_.forms.forms()[form->index].check; check && !mismatch)
        if (std::string wrong = check(instruction); !wrong.empty())
          mismatch = {{"bad-instruction", std::move(wrong), instruction.range}, SIZE_MAX};
      if (!mismatch) {
        instruction.form = form->index;
        return std::nullopt;
      }
      if (!nearest || mismatch->progress > nearest->progress)
        nearest = std::move(mismatch);
    }
    return std::move(nearest->diagnostic);
  }

  /// An instruction with no form may still be valid PTX.
  void excuseOrFail(const syntax::Instruction& written, Instruction& instruction,
                    Diagnostic problem) const {
    const std::string_view opcode = instruction.opcode();
    const unsigned architecture = around_.unit.architecture;
    if (isNewer(instruction, written.operands.size()))
      instruction.obstacle = "needs sm_100 or later, and an H100 is sm_90";
    else if (isOpcode(opcode) && around_.forms.index().formsOf(opcode).empty())
      instruction.obstacle = "is not supported by vgpu";
    else if (architecture >= kFirstNewerArchitecture && problem.code.ends_with("-modifier"))
      instruction.obstacle = "is not an instruction of sm_90, and this module is for sm_" +
                             std::to_string(architecture);
    else
      throw Failure(std::move(problem));
  }

  /// The rules that depend on more than the instruction itself.
  void checkInContext(const Instruction& instruction) const {
    const std::string_view opcode = instruction.opcode();
    const Unit& unit = around_.unit;
    if ((opcode == "shfl" || opcode == "vote") && unit.hasTarget && unit.architecture >= 70 &&
        unit.version >= 64 && !instruction.has("sync"))
      fail("missing-modifier", instruction.range,
           quote(opcode) + " needs '.sync' and a member mask on sm_70 and later");
    if (opcode == "mad" && unit.version >= 32 && instruction.has("f32") &&
        !instruction.which({"rn", "rz", "rm", "rp"}))
      fail("missing-modifier", instruction.range,
           quote(instruction.name) + " needs one of .rn, .rz, .rm, .rp since PTX 3.2");
    if (opcode != "st" || instruction.operands.at(0).kind != Kind::Address)
      return;
    const Operand& base = instruction.operands[0].elements.at(0);
    if (base.kind == Kind::Variable && base.index >= firstInput_ && base.index < inputsEnd_)
      fail("read-only", base.range, "a function cannot write to its own parameter");
  }

  const Surroundings& around_;
  Reporter& reporter_;
  Function function_;
  Scopes scopes_;
  std::vector<std::vector<Symbol>> labels_;
  size_t nextBlock_ = 0;
  size_t firstInput_ = 0, inputsEnd_ = 0; ///< Where the parameters lie among the variables.
  SourceLine source_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, SourceLine> shownAs_;
  std::unordered_map<std::string_view, Named> names_;
};

} // namespace

Function buildFunction(const FunctionOutline& outline, const syntax::Function& written,
                       const Surroundings& surroundings, Reporter& reporter) {
  return Builder(surroundings, reporter).build(outline, written);
}

} // namespace vgpu::ptx
