#pragma once

#include "devices/plan/compile/plan_template.hpp"

namespace troupe {

/// A function that has been specialised, partitioned and optimised for one set of input shapes. It
/// then gives programs for other shapes without repeating that work. It is not thread-safe.
class ProgramTemplate {
 public:
  struct Source {
    const std::string& name;
    const Graph& graph;
    const Placement& placement;
    const Nesting& nesting;
  };

  ProgramTemplate(const Source& source, const JitFunction::Key& key,
                  std::span<const Operand> parameters, bool collects_graphs);

  /// The program for the shapes that it was built with.
  ProgramPtr take_first() { return std::move(first_); }
  bool is_resizable() const { return is_resizable_; }
  /// How many of the sizes in `parameters` equal those that the template was built with.
  int count_equal_sizes(std::span<const Operand> parameters) const;
  /// Returns null, or throws, if `parameters` need a template of their own.
  ProgramPtr resize(std::span<const Operand> parameters);

  /// The template's approximate size in memory, without weights.
  std::size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<Program> assemble() const;

  DevicePtr host_;
  Ints first_sizes_;
  ShapeTrace trace_;
  bool is_resizable_ = false;
  std::vector<PlanTemplate> parts_;
  std::vector<std::vector<int>> part_results_;
  std::vector<Program::Result> results_;
  ProgramPtr first_;
  std::size_t bytes_ = 0;
};

}  // namespace troupe
