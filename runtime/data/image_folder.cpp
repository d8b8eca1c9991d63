#include "runtime/data/image_folder.hpp"

#include <fcntl.h>

#include <cctype>

#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"
#include "runtime/data/images.hpp"
#include "runtime/formats/io/input_file.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

/// One entry at a time, since a folder may have millions. `visit` returns whether to stop.
bool find_entry(const fs::path& folder, FunctionRef<bool(const fs::directory_entry&)> visit) {
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; next != end; next.increment(error)) {
    if (visit(*next)) return true;
  }
  if (!error) return false;
  errno = error.value();
  fail_with_errno("list " + folder.native());
}

bool leads_to_folder(const fs::directory_entry& entry) {
  std::error_code unreadable;
  return entry.is_directory(unreadable);
}

/// A link could lead back up.
bool is_subfolder(const fs::directory_entry& entry) {
  return leads_to_folder(entry) && !entry.is_symlink();
}

bool is_image_entry(const fs::directory_entry& entry) {
  std::string name = entry.path().filename();
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto ends = [&](const char* end) { return name.ends_with(end); };
  // macOS keeps the attributes of a.jpg in ._a.jpg.
  return std::ranges::any_of(std::array{".bmp", ".gif", ".jpeg", ".jpg", ".png"}, ends) &&
         !name.starts_with("._") && !leads_to_folder(entry);
}

bool is_class_entry(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  return leads_to_folder(entry) && !name.starts_with('.') && name != "__MACOSX" &&
         name != "lost+found";
}

bool has_image_within(const fs::path& folder) {
  return find_entry(folder, [](const fs::directory_entry& entry) {
    return is_image_entry(entry) || (is_subfolder(entry) && has_image_within(entry));
  });
}

/// Whether an input takes labels and not images.
bool takes_labels(const TensorSpec& spec, std::int64_t classes) {
  const auto dims = row_dims(spec);
  if (dims && dims->size() > 1) return false;
  if (spec.name.starts_with("label")) return true;
  return dims && spec.dtype != DType::string &&
         (dims->empty() || dims->front() <= 1 || dims->front() == classes);
}

class ImageFolder final : public RowSource {
 public:
  ImageFolder(const std::string& root, const std::vector<TensorSpec>& specs, int threads)
      : threads_(threads) {
    Facts& facts = facts_to_fill();
    facts.name = root;
    for (const fs::directory_entry& entry : list_folder(root)) {
      if (is_class_entry(entry)) facts.classes.push_back(entry.path().filename());
    }
    std::ranges::sort(facts.classes);
    for (std::int64_t label = 0; label < std::ssize(facts.classes); ++label) {
      add_folder(fs::path(root) / facts.classes[label], label);
    }
    if (folders_.empty()) {
      facts.classes.clear();
      add_folder(root, 0);
    }
    require(!folders_.empty(), "{}: it has no images", root);
    std::ranges::sort(folders_, {},
                      [](const Folder& each) { return std::tie(each.label, each.path); });
    for (Folder& folder : folders_) {
      folder.first_row = facts.rows;
      facts.rows += std::ssize(folder.starts);
    }
    for (const TensorSpec& spec : specs) {
      with_context(fmt::format("input '{}' from {}", spec.name, root), [&] { add_column(spec); });
    }
    constexpr std::int64_t samples = 32;
    for (std::int64_t i = 0; i < samples; ++i) {
      std::error_code unreadable;
      const std::uintmax_t size = fs::file_size(place_of(i * facts.rows / samples), unreadable);
      if (!unreadable) facts.stored_bytes += static_cast<std::int64_t>(size) * facts.rows / samples;
    }
  }

 private:
  /// The images directly in a folder. Their names share one string, to save memory.
  struct Folder {
    std::string path;
    std::int64_t label = 0;
    /// Each ends with a NUL.
    std::string names;
    /// Where they start, in their order.
    std::vector<std::size_t> starts;
    std::int64_t first_row = 0;

    const char* name_at(std::size_t start) const { return names.c_str() + start; }
  };

  void add_folder(const fs::path& path, std::int64_t label) {
    Folder folder{path, label};
    find_entry(path, [&](const fs::directory_entry& entry) {
      if (is_subfolder(entry) && !facts().classes.empty()) add_folder(entry, label);
      if (is_image_entry(entry)) {
        folder.starts.push_back(folder.names.size());
        folder.names += entry.path().filename().native() + '\0';
      }
      return false;
    });
    std::ranges::sort(folder.starts, {},
                      [&](std::size_t start) { return std::string_view(folder.name_at(start)); });
    folder.names.shrink_to_fit();
    folder.starts.shrink_to_fit();
    if (!folder.starts.empty()) folders_.push_back(std::move(folder));
  }

  void add_column(const TensorSpec& spec) {
    const std::int64_t classes = std::ssize(facts().classes);
    is_label_.push_back(takes_labels(spec, classes));
    std::vector<DataColumn>& columns = facts_to_fill().columns;
    if (!is_label_.back() && spec.dtype != DType::string)
      return columns.push_back(image_column(spec));

    std::vector dims = row_dims(spec).value_or(std::vector<std::int64_t>());
    const bool may_be_one_hot = is_floating(spec.dtype);
    std::ranges::replace(dims, -1, may_be_one_hot ? classes : 1);
    const std::int64_t width = Shape(dims).elements();
    require(classes > 0 || !is_label_.back(), "labels need a subfolder for each class");
    require(width == 1 || (width == classes && spec.dtype != DType::string),
            "it takes {} values for each row, but the folder has {} classes", width, classes);
    require(!may_be_one_hot || dims.empty() || width > 1 || classes <= 2,
            "it takes one float for each row, as for two classes, but the folder has {}", classes);
    columns.push_back({spec.name, spec.dtype, Shape(dims)});
  }

  const Folder& folder_of(std::int64_t row) const {
    return *std::prev(std::ranges::upper_bound(folders_, row, {}, &Folder::first_row));
  }

  std::string place_of(std::int64_t row) const override {
    const Folder& folder = folder_of(row);
    return fs::path(folder.path) / folder.name_at(folder.starts[row - folder.first_row]);
  }

  Tensor labels_of(RowNumbers rows, const DataColumn& column) const {
    const Shape shape = column.shape(std::ssize(rows));
    const std::int64_t width = column.row_shape.elements();
    std::vector<std::int32_t> values(shape.elements());
    std::vector<std::string> names;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::int64_t label = folder_of(rows[i]).label;
      values[(i * width) + (width == 1 ? 0 : label)] = width == 1 ? label : 1;
      if (column.dtype == DType::string) names.push_back(facts().classes[label]);
    }
    return column.dtype == DType::string
               ? Tensor::from(names, shape)
               : convert_numbers(Tensor::from(values, shape), column.dtype);
  }

  Tensor images_of(RowNumbers rows, const DataColumn& column, Images images) const {
    // The disk can then fetch all of them at once.
    for (const std::int64_t row : rows) {
      posix_fadvise(open_regular_file(place_of(row)).get(), 0, 0, POSIX_FADV_WILLNEED);
    }
    const std::int64_t count = std::ssize(rows);
    const auto file = [&](std::int64_t i) { return read_whole(fs::path(place_of(rows[i]))); };
    if (column.is_image && images == Images::decoded) {
      return decode_images(column, count, threads_, file);
    }
    const Shape shape = column.is_image ? Shape{count} : column.shape(count);
    return Tensor::build(DType::string, shape, [&](void* memory) {
      for (std::int64_t i = 0; i < count; ++i) static_cast<std::string*>(memory)[i] = file(i);
    });
  }

  NamedTensors read_rows(RowNumbers rows, Images images) const override {
    NamedTensors batch;
    for (std::size_t i = 0; i < is_label_.size(); ++i) {
      const DataColumn& column = facts().columns[i];
      batch[column.input] =
          is_label_[i] ? labels_of(rows, column) : images_of(rows, column, images);
    }
    return batch;
  }

  int threads_;
  /// Only those with images.
  std::vector<Folder> folders_;
  /// For each column.
  std::vector<bool> is_label_;
};

}  // namespace

std::vector<fs::directory_entry> list_folder(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  find_entry(folder, [&](const fs::directory_entry& entry) {
    entries.push_back(entry);
    return false;
  });
  return entries;
}

bool holds_images(const fs::path& folder) {
  std::int64_t images = 0;
  std::int64_t others = 0;
  bool has_class = false;
  const bool has_records = find_entry(folder, [&](const fs::directory_entry& entry) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.')) ++(is_image_entry(entry) ? images : others);
    has_class = has_class || (is_class_entry(entry) && has_image_within(entry));
    return name.find(".tfrec") != std::string::npos && !is_image_entry(entry);
  });
  return !has_records && (has_class || images > others);
}

std::unique_ptr<const RowSource> image_folder_rows(const std::string& folder,
                                                   const std::vector<TensorSpec>& specs,
                                                   int threads) {
  return std::make_unique<ImageFolder>(folder, specs, threads);
}

}  // namespace troupe
