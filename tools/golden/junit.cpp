// The JUnit XML report, which CI services read.

#include "tools/golden/golden.h"
#include "tools/support.h"

#include <llvm/Support/JSON.h>

#include <algorithm>

namespace vgpu::tools {
namespace {

/// XML cannot hold most control characters even as entities, nor bytes that are not UTF-8.
std::string escaped(StringRef text) {
  std::string clean = llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
  std::ranges::replace_if(
      clean, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }, '?');
  std::string xml;
  llvm::raw_string_ostream out(xml);
  llvm::printHTMLEscaped(clean, out);
  return xml;
}

void writeCase(llvm::raw_ostream& out, const TestResult& result) {
  out << formatv(R"(    <testcase classname="vgpu" name="{0}" file="{0}" time="{1:F3}">)",
                 escaped(result.path), result.seconds);
  if (!result.succeeded())
    out << formatv(R"(<{0} message="{1}">{2}</{0}>)",
                   result.verdict == Verdict::Failed ? "failure" : "error",
                   escaped(StringRef(result.log).split('\n').first), escaped(result.log));
  out << "</testcase>\n";
}

} // namespace

void writeJUnit(const std::string& path, std::span<const TestResult> results) {
  double seconds = 0;
  for (const TestResult& result : results)
    seconds += result.seconds;
  writeFile(path, [&](llvm::raw_ostream& out) {
    out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        << formatv(
               R"(  <testsuite name="vgpu" tests="{0}" failures="{1}" errors="{2}" time="{3:F3}">)",
               results.size(), std::ranges::count(results, Verdict::Failed, &TestResult::verdict),
               std::ranges::count(results, Verdict::Broken, &TestResult::verdict), seconds)
        << "\n";
    for (const TestResult& result : results)
      writeCase(out, result);
    out << "  </testsuite>\n</testsuites>\n";
  });
}

} // namespace vgpu::tools
