#include "devices/shapes/signature.hpp"

#include <array>
#include <charconv>

#include "devices/ops/schema/registry.hpp"

namespace troupe::inference {
namespace {

struct Pattern {
  char bracket;
  std::string_view symbols;
};

Pattern take_pattern(std::string_view& term) {
  const std::size_t end = term.find_first_of("]&})>", 1);
  const Pattern pattern{term.front(), term.substr(1, end - 1)};
  term.remove_prefix(end + 1);
  return pattern;
}

bool is_run(char symbol) {
  return symbol == '*' || (symbol >= 'A' && symbol <= 'Z');
}

bool is_size(std::string_view symbol) {
  return symbol.back() >= 'a' && symbol.front() != '@';
}

/// The number that a symbol starts with, or else 1.
std::int64_t factor_of(std::string_view symbol) {
  std::int64_t factor = 1;
  std::from_chars(symbol.data(), symbol.data() + symbol.size(), factor);
  return factor;
}

/// The values that the inputs give a signature's letters.
class Bindings {
 public:
  explicit Bindings(const Attributes& attributes) : attributes_(&attributes) {
    sizes_.fill(unknown);
  }

  void match(std::string_view symbols, const PartialShape& shape) {
    if (!shape.dims) return;
    const std::int64_t count = symbols.empty() ? 0 : std::ranges::count(symbols, ' ') + 1;
    const bool has_run = std::ranges::any_of(symbols, is_run);
    require_rank_from(shape, has_run ? count - 1 : count);
    const Ints dims = with_rank(shape, has_run ? rank_of(shape) : count);
    for (auto next = dims.begin(); !symbols.empty();) {
      const std::string_view symbol = take_until(symbols, " ");
      const char letter = symbol.front();
      if (is_run(letter)) {
        const auto first = std::exchange(next, next + (std::ssize(dims) - count + 1));
        if (letter != '*') run(letter) = merge_shapes(run(letter), {Ints(first, next)});
      } else {
        const std::int64_t size = merge_sizes(size_along(value_of(symbol, 0), 0), *next++);
        if (is_size(symbol)) sizes_.at(symbol.back() - 'a') = divide_size(size, factor_of(symbol));
      }
    }
  }

  /// `item` is the tensor's position within a list.
  PartialShape build(std::string_view symbols, std::size_t item = 0) {
    PartialShape shape{Ints{}};
    while (!symbols.empty()) shape = join(shape, value_of(take_until(symbols, " "), item));
    return shape;
  }

 private:
  PartialShape& run(char letter) { return runs_.at(letter - 'A'); }

  PartialShape value_of(std::string_view symbol, std::size_t item) {
    const char letter = symbol.front();
    if (letter == '@') return attribute_shape(attributes_->find(symbol.substr(1)), item);
    if (is_run(letter)) return letter == '*' ? PartialShape{} : run(letter);
    if (letter == '?') return of_rank(1);
    return {Ints{
        multiply_sizes(factor_of(symbol), is_size(symbol) ? sizes_.at(symbol.back() - 'a') : 1)}};
  }

  static PartialShape attribute_shape(const Attribute* value, std::size_t item) {
    if (const auto* size = std::get_if<std::int64_t>(value)) return {Ints{*size}};
    if (const auto* shape = std::get_if<PartialShape>(value)) return *shape;
    const auto* shapes = std::get_if<std::vector<PartialShape>>(value);
    return shapes != nullptr && item < shapes->size() ? (*shapes)[item] : PartialShape{};
  }

  const Attributes* attributes_;
  std::array<std::int64_t, 26> sizes_{};
  std::array<PartialShape, 26> runs_;
};

PartialShape matched_part(const Context& context, int input, char bracket) {
  switch (bracket) {
    case '[': return context.shape(input);
    case '&': return context.input(input).contents;
    case '(':
      return rank_of(context.shape(input)) == 1 ? context.shape_value(input) : PartialShape{};
    case '{': return context.shape_value(input);
    default: break;
  }
  if (rank_of(context.shape(input)) == 0) {
    const std::int64_t size = context.integer(input).value_or(0);
    require(size >= 0, "input {} cannot be {}", input, size);
  }
  return {context.ints(input)};
}

void for_each_pattern(std::string_view terms, FunctionRef<void(int, Pattern)> visit) {
  for (int position = 0; !terms.empty(); ++position) {
    for (auto term = take_until(terms, ", "); !term.empty();) visit(position, take_pattern(term));
  }
}

/// The position after the last tensor that has the term at `position`.
int end_of_argument(const Context& context, std::size_t position) {
  const OpDefinition* op = find_op(context.op());
  if (op == nullptr || op->fixed_outputs) return static_cast<int>(position) + 1;
  if (position + 1 >= op->outputs.size()) return context.output_count();
  return op->first_output(context.attributes(), op->outputs[position + 1].name);
}

void set_outputs(std::string_view terms, Bindings& bindings, Context& context) {
  int first = 0;
  for (std::size_t position = 0; !terms.empty(); ++position) {
    const std::string_view term = take_until(terms, ", ");
    const int end = terms.empty() ? context.output_count() : end_of_argument(context, position);
    for (int i = first; i < end; ++i) {
      for_each_pattern(term, [&](int /*position*/, Pattern pattern) {
        StaticTensor& output = context.output(i);
        (pattern.bracket == '&' ? output.contents : output.shape) =
            bindings.build(pattern.symbols, i - first);
      });
    }
    first = end;
  }
}

}  // namespace

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return taken;
}

void apply_signature(std::string_view signature, Context& context) {
  std::string_view inputs = take_until(signature, "-> ");
  if (inputs.ends_with(' ')) inputs.remove_suffix(1);
  Bindings bindings(context.attributes());
  for_each_pattern(inputs, [&](int input, Pattern pattern) {
    bindings.match(pattern.symbols, matched_part(context, input, pattern.bracket));
  });
  for_each_pattern(inputs, [&](int input, Pattern pattern) {
    if (pattern.bracket == '[') context.refine(input, bindings.build(pattern.symbols));
  });
  set_outputs(signature, bindings, context);
}

}  // namespace troupe::inference
