// Runs the generated parser and turns its trees into syntax.h's. Only this file sees ANTLR.
#include "frontend/input_limits.h"
#include "frontend/reporter.h"
#include "frontend/source_text.h"
#include "frontend/syntax.h"

#include <PtxLexer.h>
#include <PtxParser.h>

namespace vgpu::ptx::syntax {
namespace {

using antlr4::ParserRuleContext;
using antlr4::Token;
using grammar::PtxParser;
using Kind = Expression::Kind;

/// Gives the lexer bytes in place: ANTLR's own stream copies, and insists on valid UTF-8.
class ByteStream final : public antlr4::CharStream {
public:
  ByteStream(std::string_view text, Range range)
      : text_(text.substr(0, range.offset + range.length)), at_(range.offset) {}

  void consume() override { ++at_; }
  size_t LA(ssize_t ahead) override {
    const size_t index = at_ + ahead - (ahead > 0 ? 1 : 0);
    return index < text_.size() ? static_cast<unsigned char>(text_[index]) : Token::EOF;
  }
  ssize_t mark() override { return -1; }
  void release(ssize_t /*marker*/) override {}
  size_t index() override { return at_; }
  void seek(size_t index) override { at_ = index; }
  size_t size() override { return text_.size(); }
  std::string getSourceName() const override { return {}; }
  std::string getText(const antlr4::misc::Interval& interval) override {
    return std::string(text_.substr(interval.a, interval.length()));
  }
  std::string toString() const override { return std::string(text_); }

private:
  std::string_view text_;
  size_t at_;
};

Range rangeOf(const Token* first, const Token* last) {
  return {static_cast<uint32_t>(first->getStartIndex()),
          static_cast<uint32_t>(last->getStopIndex() + 1 - first->getStartIndex())};
}
Range rangeOf(const Token* token) { return rangeOf(token, token); }
Range rangeOf(const ParserRuleContext* tree) { return rangeOf(tree->start, tree->stop); }

[[noreturn]] void failTooDeep(Range range) {
  fail("limit", range, "this is nested more than " + counted(limits::kNesting, "level") + " deep");
}

bool startsLine(antlr4::TokenStream& tokens) {
  return tokens.LT(-1) && tokens.LT(-1)->getLine() < tokens.LT(1)->getLine();
}

[[noreturn]] void failExpecting(const std::string& wanted, const Token* found) {
  const std::string text = found->getText();
  if (found->getType() == Token::EOF)
    fail("syntax", rangeOf(found), "expected " + wanted + ", but the text ends");
  if (found->getType() != PtxParser::STRAY)
    fail("syntax", rangeOf(found), "expected " + wanted + " before " + quote(text));
  if (text == "#")
    fail("syntax", rangeOf(found), "preprocessor lines are not PTX; run the file through 'cpp -P'");
  if (text == "\"")
    fail("syntax", rangeOf(found), "this string has no closing quote");
  fail("syntax", rangeOf(found),
       text[0] > ' ' && text[0] < '\x7F'
           ? "stray " + quote(text)
           : "stray byte " + std::to_string(static_cast<unsigned char>(text[0])) +
                 "; outside comments and strings, PTX is printable ASCII");
}

/// Abandons a statement at its first error, unless all that it lacks is the final semicolon.
class Strategy final : public antlr4::DefaultErrorStrategy {
public:
  explicit Strategy(Reporter& reporter) : reporter_(reporter) {}

  void sync(antlr4::Parser* /*parser*/) override {}

  void reportError(antlr4::Parser* parser, const antlr4::RecognitionException& /*error*/) override {
    failExpecting(wantedBy(*parser), parser->getCurrentToken());
  }

  Token* recoverInline(antlr4::Parser* parser) override {
    antlr4::TokenStream& tokens = *parser->getTokenStream();
    const bool atLineEnd = startsLine(tokens) || tokens.LA(1) == Token::EOF;
    if (!atLineEnd || !parser->getExpectedTokens().contains(size_t{PtxParser::SEMICOLON}))
      failExpecting(wantedBy(*parser), tokens.LT(1));
    const Range last = rangeOf(tokens.LT(-1));
    reporter_.add({"syntax", "expected ';'", {last.offset + last.length, 0}});
    return tokens.LT(-1);
  }

private:
  static std::string wantedBy(antlr4::Parser& parser) {
    const antlr4::misc::IntervalSet expected = parser.getExpectedTokens();
    if (expected.size() == 1)
      return describe(parser, expected.getSingleElement());
    switch (parser.getContext()->getRuleIndex()) {
    case PtxParser::RuleDirective:
      return "a directive, such as '.entry', '.func' or '.global',";
    case PtxParser::RuleStatement:
      return "an instruction or a declaration";
    case PtxParser::RuleTerm:
      return "an operand";
    default:
      return describe(parser, expected.getMinElement());
    }
  }

  static std::string describe(antlr4::Parser& parser, size_t type) {
    switch (type) {
    case PtxParser::NAME:
      return "a name";
    case PtxParser::INTEGER:
      return "an integer";
    case PtxParser::FLOAT:
      return "a number such as 9.0";
    case PtxParser::STRING:
      return "a string";
    case PtxParser::MODIFIER:
      return "a word that starts with a dot";
    case PtxParser::SPACE:
      return "a state space, such as '.param' or '.global',";
    default:
      return parser.getVocabulary().getDisplayName(type);
    }
  }

  Reporter& reporter_;
};

/// Refuses nesting that would overflow the stack.
class BoundedParser final : public PtxParser {
public:
  using PtxParser::PtxParser;

  void enterRule(ParserRuleContext* tree, size_t state, size_t rule) override {
    // A bracket costs two rules.
    if (static_cast<unsigned>(tree->depth()) > 2 * limits::kNesting)
      failTooDeep(rangeOf(getCurrentToken()));
    PtxParser::enterRule(tree, state, rule);
  }
};

/// Higher binds tighter.
int precedenceOf(std::string_view symbol) {
  static constexpr auto levels =
      std::to_array<std::array<std::string_view, 4>>({{"||"},
                                                      {"&&"},
                                                      {"|"},
                                                      {"^"},
                                                      {"&"},
                                                      {"==", "!="},
                                                      {"<", ">", "<=", ">="},
                                                      {"<<", ">>"},
                                                      {"+", "-"},
                                                      {"*", "/", "%"}});
  const auto holds = [&](const auto& level) { return std::ranges::count(level, symbol) != 0; };
  return static_cast<int>(std::ranges::find_if(levels, holds) - levels.begin());
}

class Reader {
public:
  Reader(const SourceText& text, Range range, Reporter& reporter)
      : text_(text), reporter_(reporter), bytes_(text.all(), range), lexer_(&bytes_),
        tokens_(&lexer_), parser_(&tokens_) {
    lexer_.removeErrorListeners();
    parser_.removeErrorListeners();
    parser_.setBuildParseTree(false);
    parser_.setErrorHandler(std::make_shared<Strategy>(reporter));
    parser_.getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(
        antlr4::atn::PredictionMode::SLL);
  }

  std::vector<Statement> directives() {
    std::vector<Statement> list;
    while (tokens_.LA(1) != Token::EOF)
      readOrSkip([&] {
        const auto* tree = parser_.directive();
        if (tree->declaration)
          list.emplace_back(declaration(tree->declaration));
        else
          list.emplace_back(directive(tree));
      });
    return list;
  }

  Signature head() {
    const auto* tree = parser_.functionHead();
    Signature result{parameters(tree->results), parameters(tree->inputs)};
    for (const auto* setting : tree->settings)
      result.settings.push_back(directive(setting));
    return result;
  }

  /// Returns whether every declaration was read.
  bool body(std::vector<Statement>& list) {
    if (accept(PtxParser::SEMICOLON))
      return true;
    if (!accept(PtxParser::OPEN_BRACE))
      failExpecting("'{' or ';'", tokens_.LT(1));
    bool complete = true;
    for (unsigned depth = 1;;) {
      const size_t next = tokens_.LA(1);
      if (next == Token::EOF || (next == PtxParser::LINKAGE && tokens_.LA(2) != PtxParser::SPACE))
        failExpecting("'}'", tokens_.LT(1));
      if (accept(PtxParser::OPEN_BRACE)) {
        if (++depth > limits::kNesting)
          failTooDeep(rangeOf(tokens_.LT(-1)));
        list.emplace_back(BlockStart{});
      } else if (accept(PtxParser::CLOSE_BRACE)) {
        if (--depth == 0)
          return complete;
        list.emplace_back(BlockEnd{});
      } else if (!readOrSkip([&] { statement(list); }) && next == PtxParser::SPACE) {
        complete = false;
      }
    }
  }

private:
  bool accept(size_t type) {
    if (tokens_.LA(1) != type)
      return false;
    tokens_.consume();
    return true;
  }

  template <class Read> bool readOrSkip(const Read& read) {
    const size_t start = tokens_.index();
    const bool succeeded = reporter_.attempt(read);
    parser_.getTreeTracker().reset();
    if (!succeeded)
      skipStatement(start);
    return succeeded;
  }

  /// Moves past the next semicolon, or up to a brace or a line that must begin something new.
  void skipStatement(size_t start) {
    tokens_.seek(start);
    unsigned braces = 0;
    while (tokens_.LA(1) != Token::EOF && !accept(PtxParser::SEMICOLON)) {
      const char first = word(tokens_.LT(1)).text.front();
      const bool beginsAnother = startsLine(tokens_) && (first == '.' || first == '{');
      if (tokens_.index() != start && braces == 0 && (first == '}' || beginsAnother))
        return;
      braces += first == '{' ? 1 : 0;
      braces -= first == '}' && braces > 0 ? 1 : 0;
      tokens_.consume();
    }
  }

  Word word(const Token* token) const {
    return token ? Word{text_[rangeOf(token)], rangeOf(token)} : Word{};
  }

  Directive directive(const ParserRuleContext* tree) {
    Directive result{word(tree->start)};
    for (size_t at = tree->start->getTokenIndex() + 1; at <= tree->stop->getTokenIndex(); ++at)
      if (const Word each = word(tokens_.get(at)); each.text.find_first_of(",;()") != 0)
        result.arguments.push_back(each);
    return result;
  }

  void statement(std::vector<Statement>& list) {
    const auto* tree = parser_.statement();
    if (tree->operation)
      list.emplace_back(instruction(tree->operation));
    else if (tree->declaration)
      list.emplace_back(declaration(tree->declaration));
    else if (tree->label)
      list.emplace_back(label(tree));
    else if (tree->place)
      list.emplace_back(directive(tree->place));
  }

  Label label(const PtxParser::StatementContext* tree) {
    Label result{Label::Kind::Place, word(tree->label)};
    if (const auto* list = tree->targetList) {
      result.kind = word(list->kind).text == ".calltargets" ? Label::Kind::CallTargets
                                                            : Label::Kind::BranchTargets;
      for (const auto* name : list->names)
        result.targets.push_back(declarator(name));
    } else if (const auto* prototype = tree->callPrototype) {
      result.kind = Label::Kind::Prototype;
      result.prototype = {parameters(prototype->results), parameters(prototype->inputs)};
    }
    return result;
  }

  Instruction instruction(const PtxParser::InstructionContext* tree) {
    const Token* last = tree->modifiers.empty() ? tree->opcode : tree->modifiers.back();
    Instruction result{std::nullopt, std::string(word(tree->opcode).text),
                       rangeOf(tree->opcode, last), rangeOf(tree->opcode, tree->stop)};
    for (const Token* modifier : tree->modifiers)
      result.name += word(modifier).text;
    if (tree->guard)
      result.guard = {Kind::Name, word(tree->guard).text, rangeOf(tree->guard)};
    if (tree->negation)
      result.guard = {Kind::Unary, "!", rangeOf(tree->negation, tree->guard), {*result.guard}};
    result.operands = expressions(tree->operands, 0);
    return result;
  }

  std::vector<Declaration> parameters(const PtxParser::ParametersContext* tree) {
    std::vector<Declaration> list;
    if (tree)
      for (const auto* item : tree->items)
        list.push_back(declaration(item));
    return list;
  }

  template <class Tree> Declaration declaration(const Tree* tree) {
    Declaration result{{}, word(tree->space)};
    if (tree->start != tree->space)
      result.linkage = word(tree->start);
    for (const auto* qualifier : tree->qualifiers)
      result.qualifiers.push_back(directive(qualifier));
    for (const auto* each : tree->declarators)
      result.declarators.push_back(declarator(each));
    return result;
  }

  Declarator declarator(const PtxParser::DeclaratorContext* tree) {
    Declarator result{word(tree->name)};
    if (tree->count)
      result.count = word(tree->count);
    for (const auto* dimension : tree->dimensions)
      result.dimensions.push_back(dimension->size ? std::optional(expression(dimension->size, 0))
                                                  : std::nullopt);
    if (tree->initial)
      result.initial = expression(tree->initial, 0);
    if (tree->table) {
      const Word table = word(tree->table);
      result.initial = {Kind::Table, table.text.substr(3, table.text.size() - 4), table.range};
    }
    return result;
  }

  std::vector<Expression> expressions(const std::vector<PtxParser::ExpressionContext*>& trees,
                                      size_t depth) {
    std::vector<Expression> list;
    list.reserve(trees.size());
    for (const auto* tree : trees)
      list.push_back(expression(tree, depth));
    return list;
  }

  Expression expression(const PtxParser::ExpressionContext* tree, size_t depth) {
    // A row of operators becomes a tree that may be as deep as the row is long.
    depth += tree->operators.size() + 1;
    if (depth > limits::kNesting)
      failTooDeep(rangeOf(tree));
    Expression result = term(tree->first, depth);
    if (!tree->operators.empty()) {
      // All that follows `name +` is its offset, whatever operators that has.
      const bool hasOffset = result.isSymbol() && word(tree->operators[0]).text == "+";
      size_t next = hasOffset ? 1 : 0;
      result = hasOffset ? binary("+", std::move(result),
                                  climb(term(tree->rest[0], depth), tree, next, 0, depth))
                         : climb(std::move(result), tree, next, 0, depth);
    }
    if (!tree->whenTrue)
      return result;
    Expression choice{Kind::Conditional, "?", rangeOf(tree),
                      expressions({tree->whenTrue, tree->whenFalse}, depth)};
    choice.children.insert(choice.children.begin(), std::move(result));
    return choice;
  }

  /// Applies the operators from `next` on, as long as they bind at least as tightly as `least`.
  Expression climb(Expression left, const PtxParser::ExpressionContext* row, size_t& next,
                   int least, size_t depth) {
    while (next < row->operators.size()) {
      const std::string_view symbol = word(row->operators[next]).text;
      if (precedenceOf(symbol) < least)
        break;
      Expression right = term(row->rest[next++], depth);
      left = binary(symbol, std::move(left),
                    climb(std::move(right), row, next, precedenceOf(symbol) + 1, depth));
    }
    return left;
  }

  static Expression binary(std::string_view symbol, Expression left, Expression right) {
    const uint32_t start = left.range.offset;
    Expression result{
        Kind::Binary, symbol, {start, right.range.offset + right.range.length - start}};
    result.children.push_back(std::move(left));
    result.children.push_back(std::move(right));
    return result;
  }

  Expression term(const PtxParser::TermContext* tree, size_t depth) {
    Expression result{Kind::Unary, word(tree->prefix).text, rangeOf(tree),
                      expressions(tree->items, depth)};
    const std::string_view open = word(tree->open).text;
    if (tree->prefix) {
      result.children.push_back(term(tree->operand, depth + 1));
    } else if (!tree->atom) {
      result.kind = open == "(" ? Kind::Parentheses : open == "{" ? Kind::Braces : Kind::Brackets;
    } else {
      result.text = text_[rangeOf(tree->atom, tree->selector ? tree->selector : tree->atom)];
      if (tree->open)
        result.kind = open == "[" ? Kind::Index : Kind::Apply;
      else
        result.kind = tree->atom->getType() == PtxParser::NAME ? Kind::Name : Kind::Number;
    }
    return result;
  }

  const SourceText& text_;
  Reporter& reporter_;
  ByteStream bytes_;
  grammar::PtxLexer lexer_;
  antlr4::BufferedTokenStream tokens_;
  BoundedParser parser_;
};

} // namespace

std::vector<Statement> parseDirectives(const SourceText& text, Range range, Reporter& reporter) {
  return Reader(text, range, reporter).directives();
}

std::optional<Function> parseFunction(const SourceText& text, Range range, Reporter& reporter) {
  Reader reader(text, range, reporter);
  Function function;
  bool complete = false;
  reporter.attempt([&] {
    function.signature = reader.head();
    complete = reader.body(function.body);
  });
  return complete ? std::optional(std::move(function)) : std::nullopt;
}

Signature parseSignature(const SourceText& text, Range range, Reporter& reporter) {
  return Reader(text, range, reporter).head();
}

} // namespace vgpu::ptx::syntax
