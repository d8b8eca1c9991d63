#include "runtime/data/sources.hpp"

#include <cctype>

#include "messages/support/cgroup_limits.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/list_names.hpp"
#include "runtime/data/array_rows.hpp"
#include "runtime/data/example_rows.hpp"
#include "runtime/data/image_folder.hpp"

namespace troupe {
namespace {

bool is_fed_by_trainer(std::string_view input) {
  return input == "group_size" || input == "group_key";
}

std::string without_digits(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isdigit(c) != 0; });
  return text;
}

/// As x.npy, x-3.npy, x_00003-of-00008.npy and x/3.npy are for x. But x_test.npy is not.
bool is_named_for(const std::filesystem::path& file, const std::string& input) {
  const std::string name = file.filename();
  std::string rest = name.starts_with(input) ? name.substr(input.size()) : "?";
  for (const std::string_view word : {".gz", ".npy", "-of-"}) {
    if (const std::size_t at = rest.rfind(word); at != std::string::npos)
      rest.erase(at, word.size());
  }
  const bool is_numbered = rest.find_first_not_of("0123456789-_.") == std::string::npos;
  return is_numbered || file.parent_path().filename() == input;
}

/// The files of one input, or those that were given without one.
struct InputFiles {
  std::vector<Shard> shards;
  std::string image_folder;
  /// From a ":NAME" alone.
  std::optional<std::string> name;
  bool is_explicit = false;

  bool is_empty() const { return shards.empty() && image_folder.empty(); }
  bool has_records() const { return !shards.empty() && shards[0].format == DataFormat::records; }

  /// The same for inputs that share their records or images.
  std::string identity() const {
    if (!image_folder.empty()) return std::filesystem::weakly_canonical(image_folder);
    std::string names;
    for (const Shard& shard : shards) names += shard.file.name + '\0';
    return names;
  }

  void require_one_format() const {
    for (const Shard& shard : shards) {
      require(image_folder.empty(), "{} cannot be joined with the images in {}", shard.file.name,
              image_folder);
      require((shard.format == DataFormat::records) == has_records(),
              "{} and {} cannot be shards of the same data, since only one is a TFRecord file",
              shards[0].file.name, shard.file.name);
      require(!has_records() || shard.name == shards[0].name, "{} and {} name different features",
              shards[0].file.name, shard.file.name);
    }
  }
};

class InputMatcher {
 public:
  InputMatcher(const std::vector<DataSource>& given, const Signature& signature)
      : signature_(&signature) {
    for (const TensorSpec& spec : signature.inputs) {
      if (!is_fed_by_trainer(spec.name)) specs_.push_back(spec);
    }
    require(!specs_.empty(), "signature '{}' has no input for data", signature.name);
    for (const DataSource& source : given) add(source);
    sort_unnamed();
    assign_unnamed_arrays();
    assign_the_rest();
    for (const auto& [input, files] : inputs_) files.require_one_format();
  }

  OpenedSources open(const DatasetOptions& options) const {
    OpenedSources opened{.memory_left = options.memory_bytes};
    for (const auto& [path, shard] : shards_) opened.has_pipe |= shard.file.scratch != nullptr;
    std::map<std::string, std::vector<TensorSpec>> sharing;
    for (const TensorSpec& spec : specs_) {
      const InputFiles& files = inputs_.at(spec.name);
      if (files.has_records() || !files.image_folder.empty()) {
        sharing[files.identity()].push_back(spec);
      } else {
        opened.sources.push_back(array_rows(files.shards, spec, opened.memory_left));
      }
    }
    opened.arrays = opened.sources.size();
    const int threads = options.threads > 0 ? options.threads : std::min(usable_cores(), 8);
    for (const auto& [identity, specs] : sharing) {
      const InputFiles& files = inputs_.at(specs[0].name);
      opened.sources.push_back(files.has_records()
                                   ? example_rows(files.shards, record_inputs(specs), threads)
                                   : image_folder_rows(files.image_folder, specs, threads));
    }
    return opened;
  }

 private:
  void add(const DataSource& source) {
    const std::string& input = source.input;
    require(!is_fed_by_trainer(input), "'{}' is not data: train feeds it itself", input);
    require(input.empty() || std::ranges::count(specs_, input, &TensorSpec::name) > 0,
            "signature '{}' has no input '{}'; its inputs are: {}", signature_->name, input,
            list_names(signature_->inputs));
    const DataPath path(source.path);
    require(!input.empty() || !path.name, "{} names no input, as in INPUT={}", source.path,
            source.path);
    InputFiles& files = input.empty() ? unnamed_ : inputs_[input];
    files.is_explicit = !input.empty();
    if (path.files.empty()) files.name = path.name;
    if (path.is_image_folder) {
      require(files.image_folder.empty(), "images must be in one folder, not in {} and {}",
              files.image_folder, path.files[0]);
      require(!path.name, "{}: a folder of images has no names to choose from", source.path);
      files.image_folder = path.files[0];
      return;
    }
    for (const std::string& file : path.files) {
      // A pipe can be read only once.
      if (!shards_.contains(file)) shards_.emplace(file, Shard::open(file));
      Shard& shard = files.shards.emplace_back(shards_.at(file));
      shard.name = path.name;
      require(!path.name || shard.format != DataFormat::array,
              "{} has one array, so ':{}' means nothing", file, path.name.value_or(""));
    }
  }

  /// A shell sorts what a glob matches by the locale, and puts 10 before 2. So each run of names
  /// that differ only in their numbers is sorted again.
  void sort_unnamed() {
    const auto name = [](const Shard& shard) -> const std::string& { return shard.file.name; };
    for (auto first = unnamed_.shards.begin(); first != unnamed_.shards.end();) {
      const std::string pattern = without_digits(name(*first));
      const auto last = std::find_if(first, unnamed_.shards.end(), [&](const Shard& shard) {
        return without_digits(name(shard)) != pattern;
      });
      std::ranges::sort(first, last, is_naturally_before, name);
      first = last;
    }
  }

  void assign_unnamed_arrays() {
    const auto is_array = [](const Shard& shard) { return shard.format == DataFormat::array; };
    for (const Shard& shard : unnamed_.shards) {
      if (!is_array(shard)) continue;
      const auto matches = [&](const TensorSpec& spec) {
        return !inputs_[spec.name].is_explicit && is_named_for(shard.file.name, spec.name);
      };
      require(std::ranges::count_if(specs_, matches) == 1,
              "{0} is not named after one input; say which it feeds, as in {1}={0} or {1}='GLOB'",
              shard.file.name, specs_[0].name);
      inputs_[std::ranges::find_if(specs_, matches)->name].shards.push_back(shard);
    }
    std::erase_if(unnamed_.shards, is_array);
  }

  /// The records or images of the other inputs, if they all have the same.
  InputFiles shared_files() const {
    InputFiles shared;
    for (const auto& [input, files] : inputs_) {
      if (!files.has_records() && files.image_folder.empty()) continue;
      if (!shared.is_empty() && shared.identity() != files.identity()) return {};
      shared = files;
    }
    return shared;
  }

  /// A folder has images and labels, and nothing else.
  bool may_take_from_folder(const TensorSpec& spec, bool is_unnamed) const {
    const std::size_t rank = spec.shape.dims ? spec.shape.dims->size() : 0;
    if (spec.name.starts_with("label")) return rank <= 2;
    if (spec.name.starts_with("sample_weight")) return false;
    const auto is_like_it = [&](const TensorSpec& other) {
      return !other.name.starts_with("label") && !other.name.starts_with("sample_weight") &&
             (other.shape.dims && other.shape.dims->size() > 2) == (rank > 2) &&
             (!inputs_.contains(other.name) || !inputs_.at(other.name).is_explicit);
    };
    return (is_unnamed || rank <= 2) && std::ranges::count_if(specs_, is_like_it) == 1;
  }

  void assign_the_rest() {
    const bool has_unnamed = !unnamed_.is_empty();
    const InputFiles rest = has_unnamed ? unnamed_ : shared_files();
    bool is_used = false;
    for (const TensorSpec& spec : specs_) {
      InputFiles& files = inputs_[spec.name];
      if (!files.is_empty()) continue;
      require(!rest.shards.empty() ||
                  (!rest.image_folder.empty() && may_take_from_folder(spec, has_unnamed)),
              "signature '{}' needs data for its input '{}', {}{}", signature_->name, spec.name,
              spec.dtype, spec.shape);
      is_used = true;
      files.image_folder = rest.image_folder;
      files.shards = rest.shards;
      for (Shard& shard : files.shards) {
        shard.name = files.name;
        if (shard.format == DataFormat::archive) shard.name = files.name.value_or(spec.name);
      }
    }
    require(is_used || !has_unnamed, "{} feeds no input, since each has other data",
            unnamed_.shards.empty() ? unnamed_.image_folder : unnamed_.shards[0].file.name);
  }

  std::vector<RecordInput> record_inputs(const std::vector<TensorSpec>& specs) const {
    const bool parses = std::ranges::any_of(signature_->ops, [](const std::string& op) {
      return op.starts_with("Parse") && op.find("Example") != std::string::npos;
    });
    std::vector<RecordInput> inputs;
    for (const TensorSpec& spec : specs) {
      const InputFiles& files = inputs_.at(spec.name);
      // Otherwise a feature's name is more likely to be wrong.
      const bool may_take_record = parses || files.is_explicit || specs.size() == 1;
      inputs.push_back({spec, files.shards[0].name, may_take_record});
    }
    return inputs;
  }

  const Signature* signature_;
  std::vector<TensorSpec> specs_;
  /// By path.
  std::map<std::string, Shard> shards_;
  std::map<std::string, InputFiles> inputs_;
  InputFiles unnamed_;
};

}  // namespace

OpenedSources open_sources(const std::vector<DataSource>& given, const Signature& signature,
                           const DatasetOptions& options) {
  return InputMatcher(given, signature).open(options);
}

}  // namespace troupe
