#include "runtime/check/findings.h"

#include "runtime/module.h"
#include "runtime/status.h"
#include "vm/image.h"

namespace vgpu::rt {
namespace {

std::string textOf(const std::array<uint32_t, 3>& index) {
  return text("(", index[0], ",", index[1], ",", index[2], ")");
}

/// Such as "4-byte shared load at tile.cu:12 (tile.ptx:80), by block (0,0,0), thread (3,0,0)".
std::string noteOn(const FindingSite& site) {
  if (site.kernel.empty())
    return site.description;
  std::string place = text(site.ptxFile, ":", site.ptxLine);
  if (!site.sourceFile.empty())
    place = text(site.sourceFile, ":", site.sourceLine, " (", place, ")");
  return text(site.description, " at ", place,
              site.hasThread
                  ? text(", block ", textOf(site.block), ", thread ", textOf(site.thread))
                  : text(", in kernel '", plainName(site.kernel), "'"));
}

std::vector<std::string> notesOnSites(const Finding& finding) {
  std::vector notes{noteOn(finding.site)};
  for (const FindingSite& site : finding.related)
    notes.push_back(noteOn(site));
  return notes;
}

std::string adviceLine(const Finding& finding) {
  return finding.advice.empty() ? "" : text("help: ", finding.advice, "\n");
}

} // namespace

FindingSite siteOf(const vm::Kernel& kernel, const vm::check::Witness& witness) {
  const ptx::Module& module = kernel.image->module();
  const ptx::Instruction* instruction = witness.instruction;
  const ptx::Position position =
      module.position(instruction ? instruction->range : kernel.function->range);
  FindingSite site;
  site.description = witness.description;
  site.kernel = kernel.function->name;
  site.ptxFile = position.file;
  site.ptxLine = position.line;
  if (instruction && instruction->source.line != 0) {
    site.sourceFile = module.sourceFile(instruction->source.file);
    site.sourceLine = instruction->source.line;
  }
  if (witness.thread) {
    site.hasThread = true;
    site.block = witness.thread->block;
    site.thread = witness.thread->thread;
  }
  return site;
}

Finding findingOf(const vm::Kernel& kernel, const vm::check::Problem& problem) {
  const vm::check::Spot& spot = problem.spot;
  Finding finding{.kind = std::string(problem.kind),
                  .space = spot.space == ptx::Space::Generic ? "" : std::string(nameOf(spot.space)),
                  .message = problem.message,
                  .variable = spot.variable,
                  .advice = problem.advice,
                  .site = siteOf(kernel, problem.witnesses.front())};
  for (const vm::check::Witness& witness : std::span(problem.witnesses).subspan(1))
    finding.related.push_back(siteOf(kernel, witness));

  std::vector<std::string> notes = notesOnSites(finding);
  if (!spot.variable.empty()) {
    finding.offset = spot.offset;
    notes.push_back("at " + spot.text());
  }
  notes.insert(notes.end(), problem.notes.begin(), problem.notes.end());
  notes.push_back(text("in kernel '", plainName(kernel.function->name), "'"));
  const ptx::Instruction* instruction = problem.witnesses.front().instruction;
  finding.text = kernel.image->module().render(
                     {finding.kind, finding.message,
                      instruction ? instruction->range : kernel.function->range, notes}) +
                 adviceLine(finding);
  return finding;
}

void addPlainText(Finding& finding) {
  finding.text = text("error: ", finding.message, " [", finding.kind, "]\n");
  for (const std::string& note : notesOnSites(finding))
    finding.text += text("note: ", note, "\n");
  if (finding.offset)
    finding.text += text("note: at offset ", *finding.offset, " of ", finding.variable, "\n");
  finding.text += adviceLine(finding);
}

} // namespace vgpu::rt
