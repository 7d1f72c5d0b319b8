// Shows the table of forms to the programs around it.
//
//     form_tool families   prints each family's patterns and caveats as JSON
//     form_tool forms      prints every form, read, as JSON
//     form_tool judge      reads a module from stdin, and prints a line for each function:
//                          "ok", "unsupported", or its first error
#include "frontend/form_language.h"
#include "frontend/module.h"
#include "vm/instruction_set.h"

#include <llvm/Support/JSON.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>

namespace {

using namespace vgpu;
namespace json = llvm::json;

void printFamilies() {
  json::Array families;
  for (const vm::Family& family : vm::families()) {
    json::Array definitions;
    for (const vm::Definition& definition : family.definitions)
      definitions.push_back(json::Array{definition.pattern, std::string(definition.caveat)});
    families.push_back(json::Array{std::string(family.title), std::move(definitions)});
  }
  llvm::outs() << json::Value(std::move(families)) << '\n';
}

json::Array describe(const std::vector<ptx::Role>& roles) {
  constexpr std::array kKinds = {"value", "address", "handle", "label", "labels", "call"};
  constexpr std::array kCounts = {"one", "fixed", "vector", "any", "parts"};
  json::Array list;
  for (const ptx::Role& role : roles)
    list.push_back(json::Object{
        {"kind", kKinds.at(static_cast<size_t>(role.kind))},
        {"type", role.fixedType ? std::string(nameOf(*role.fixedType)) : ""},
        {"position", role.typePosition},
        {"doubled", role.doubled},
        {"count", kCounts.at(static_cast<size_t>(role.count))},
        {"length", role.length},
        {"literal", role.literal},
        {"selector", role.selector},
        {"optional", role.optional},
        {"after_bar", role.afterBar},
        {"parts", describe(role.parts)},
    });
  return list;
}

void printForms() {
  const ptx::FormTable::Index& index = vm::formTable().index();
  json::Array forms;
  for (const auto& [opcode, unread] : index.opcodes)
    for (const ptx::ReadForm& form : index.formsOf(opcode)) {
      json::Array places;
      for (const ptx::Place& place : form.places) {
        json::Array choices(place.choices);
        if (place.optional)
          choices.push_back("");
        places.push_back(std::move(choices));
      }
      forms.push_back(json::Object{
          {"opcode", opcode}, {"places", std::move(places)}, {"roles", describe(form.roles)}});
    }
  llvm::outs() << json::Value(std::move(forms)) << '\n';
}

std::string verdictOn(const ptx::Module& module, uint32_t function) {
  try {
    const auto& body = module.function(function).body;
    const bool lacking =
        std::ranges::count(body, ptx::Instruction::kUnsupported, &ptx::Instruction::form) != 0;
    return lacking ? "unsupported" : "ok";
  } catch (const ptx::Error& error) {
    return error.diagnostics.at(0).code + ": " + error.diagnostics[0].message;
  }
}

void judge(llvm::StringRef text) {
  const auto module = ptx::Module::parse({{"stdin", text.str()}}, vm::formTable(),
                                         ptx::Module::Checking::OnFirstUse);
  for (uint32_t function = 0; function < module->functions().size(); ++function)
    llvm::outs() << verdictOn(*module, function) << '\n';
}

} // namespace

int main(int count, char** arguments) try {
  const llvm::ExitOnError checked("form_tool: ");
  const std::string_view command = count > 1 ? arguments[1] : "";
  if (command == "families")
    printFamilies();
  else if (command == "forms")
    printForms();
  else if (command == "judge")
    judge(checked(llvm::errorOrToExpected(llvm::MemoryBuffer::getSTDIN()))->getBuffer());
  else
    throw std::invalid_argument("usage: form_tool families | forms | judge");
  return 0;
} catch (const std::exception& error) {
  llvm::errs() << error.what() << '\n';
  return 2;
}
