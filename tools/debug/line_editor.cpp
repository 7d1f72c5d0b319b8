#include "tools/debug/line_editor.h"

#include "runtime/debug/debugger.h"

#include <llvm/ADT/StringExtras.h>

#include <cerrno>
#include <clocale>
#include <cstdlib>

namespace vgpu::tools {
namespace {

constexpr int kRememberedLines = 1000;

const char* prompt(EditLine* /*editor*/) { return "(vgpu) "; }

unsigned char complete(EditLine* editor, int /*key*/) {
  const LineInfo* line = el_line(editor);
  const llvm::StringRef typed(line->buffer, line->cursor - line->buffer);
  const llvm::StringRef word = typed.substr(typed.rfind(' ') + 1);
  std::vector<std::string> choices = debug::completions(typed.drop_back(word.size()));
  std::erase_if(choices, [&](llvm::StringRef choice) { return !choice.starts_with(word); });
  if (choices.empty())
    return CC_ERROR;

  std::string common = choices[0] + " ";
  for (const std::string& choice : choices)
    common.erase(std::ranges::mismatch(common, choice + " ").in1, common.end());
  if (common.size() > word.size()) {
    el_insertstr(editor, common.c_str() + word.size());
    return CC_REFRESH;
  }
  std::printf("\n%s\n", llvm::join(choices, "  ").c_str());
  return CC_REDISPLAY;
}

} // namespace

LineEditor::LineEditor() : history_(history_init(), history_end), editor_(nullptr, el_end) {
  std::setlocale(LC_CTYPE, "");
  // A packaged terminfo library looks only where it was built, which the empty entry stands for.
  setenv("TERMINFO_DIRS", ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo", /*overwrite=*/0);
  editor_.reset(el_init("vgpu", stdin, stdout, stderr));
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, kRememberedLines);
  history(history_.get(), &event, H_SETUNIQUE, 1);
  EditLine* editor = editor_.get();
  el_set(editor, EL_HIST, history, history_.get());
  el_set(editor, EL_PROMPT, prompt);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_ADDFN, "vgpu-complete", "Complete a command", complete);
  el_set(editor, EL_BIND, "^I", "vgpu-complete", nullptr);
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
}

std::optional<std::string> LineEditor::read() {
  while (true) {
    int count = 0;
    if (const char* line = el_gets(editor_.get(), &count)) {
      std::string command = llvm::StringRef(line).trim().str();
      if (HistEvent event; !command.empty())
        history(history_.get(), &event, H_ENTER, command.c_str());
      return command;
    }
    const bool interrupted = count < 0 && errno == EINTR;
    std::puts("");
    if (!interrupted)
      return std::nullopt;
  }
}

} // namespace vgpu::tools
