// The element of a string tensor. Programs inline these functions, so the layout is part of the
// ABI.
#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_TString_Type {
  /// The characters are within the TF_TString.
  TF_TSTR_SMALL = 0,
  /// It owns a block from malloc.
  TF_TSTR_LARGE = 1,
  /// The characters lie at a distance from the TF_TString.
  TF_TSTR_OFFSET = 2,
  /// It points to characters that belong to someone else.
  TF_TSTR_VIEW = 3,
  TF_TSTR_TYPE_MASK = 3,
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

/// Each `size` holds the length times four, plus the type. Zeros are the empty string.
typedef struct TF_TString {
  union {
    struct {
      uint8_t size;
      char str[TF_TString_SmallCapacity + 1];
    } smll;
    struct {
      size_t size;
      size_t cap;
      char* ptr;
    } large;
    struct {
      uint32_t size;
      uint32_t offset;
    } offset;
    struct {
      size_t size;
      const char* ptr;
    } view;
  } u;
} TF_TString;

static inline void TF_TString_Init(TF_TString* text) {
  memset(text, 0, sizeof *text);
}

static inline TF_TString_Type TF_TString_GetType(const TF_TString* text) {
  return (TF_TString_Type)(text->u.smll.size & TF_TSTR_TYPE_MASK);
}

/// Leaves an empty string where it has freed a block.
static inline void TF_TString_Dealloc(TF_TString* text) {
  if (TF_TString_GetType(text) != TF_TSTR_LARGE) return;
  free(text->u.large.ptr);
  TF_TString_Init(text);
}

static inline size_t TF_TString_GetSize(const TF_TString* text) {
  const TF_TString_Type type = TF_TString_GetType(text);
  if (type == TF_TSTR_SMALL) return text->u.smll.size / 4;
  return (type == TF_TSTR_OFFSET ? text->u.offset.size : text->u.large.size) / 4;
}

/// It is 0 for a string that does not own its characters.
static inline size_t TF_TString_GetCapacity(const TF_TString* text) {
  const TF_TString_Type type = TF_TString_GetType(text);
  if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return type == TF_TSTR_LARGE ? text->u.large.cap : 0;
}

static inline const char* TF_TString_GetDataPointer(const TF_TString* text) {
  const TF_TString_Type type = TF_TString_GetType(text);
  if (type == TF_TSTR_SMALL) return text->u.smll.str;
  if (type == TF_TSTR_OFFSET) return (const char*)text + text->u.offset.offset;
  return type == TF_TSTR_LARGE ? text->u.large.ptr : text->u.view.ptr;
}

/// Makes the string own its characters, with room for `capacity` of them. If memory runs out, it
/// stays as it is.
static inline void TF_TString_Reserve(TF_TString* text, size_t capacity) {
  const size_t size = TF_TString_GetSize(text);
  TF_TString owner;
  char* characters = owner.u.smll.str;
  if (TF_TString_GetType(text) <= TF_TSTR_LARGE && capacity <= TF_TString_GetCapacity(text)) return;
  if (capacity < size) capacity = size;
  if (capacity > SIZE_MAX / 4) return;
  TF_TString_Init(&owner);
  if (capacity <= TF_TString_SmallCapacity) {
    owner.u.smll.size = (uint8_t)(size * 4);
  } else {
    owner.u.large.size = size * 4 + TF_TSTR_LARGE;
    // With its terminator, the block is a multiple of 16 bytes.
    owner.u.large.cap = capacity | 15;
    owner.u.large.ptr = characters = (char*)malloc(owner.u.large.cap + 1);
    if (!characters) return;
  }
  if (size > 0) memcpy(characters, TF_TString_GetDataPointer(text), size);
  characters[size] = '\0';
  TF_TString_Dealloc(text);
  *text = owner;
}

/// Like TF_TString_Reserve, but a string that has to grow at least doubles.
static inline void TF_TString_ReserveAmortized(TF_TString* text, size_t capacity) {
  const size_t current = TF_TString_GetCapacity(text);
  if (capacity <= current) return;
  TF_TString_Reserve(text, capacity > 2 * current ? capacity : 2 * current + 1);
}

/// Keeps the characters that still fit, and returns them for writing. Null if memory runs out.
static inline char* TF_TString_ResizeUninitialized(TF_TString* text, size_t size) {
  char* characters = text->u.smll.str;
  TF_TString_Reserve(text, size);
  if (TF_TString_GetType(text) > TF_TSTR_LARGE || size > TF_TString_GetCapacity(text)) return NULL;
  if (TF_TString_GetType(text) == TF_TSTR_LARGE) {
    text->u.large.size = size * 4 + TF_TSTR_LARGE;
    characters = text->u.large.ptr;
  } else {
    text->u.smll.size = (uint8_t)(size * 4);
  }
  characters[size] = '\0';
  return characters;
}

static inline char* TF_TString_GetMutableDataPointer(TF_TString* text) {
  return TF_TString_ResizeUninitialized(text, TF_TString_GetSize(text));
}

static inline char* TF_TString_Resize(TF_TString* text, size_t size, char fill) {
  const size_t before = TF_TString_GetSize(text);
  char* characters = TF_TString_ResizeUninitialized(text, size);
  if (characters && size > before) memset(characters + before, fill, size - before);
  return characters;
}

static inline void TF_TString_AssignView(TF_TString* text, const char* characters, size_t size) {
  TF_TString_Dealloc(text);
  text->u.view.size = size * 4 + TF_TSTR_VIEW;
  text->u.view.ptr = characters;
}

/// `source` may lie within the string itself.
static inline void TF_TString_Copy(TF_TString* text, const char* source, size_t size) {
  TF_TString copy;
  char* characters = NULL;
  TF_TString_Init(&copy);
  characters = TF_TString_ResizeUninitialized(&copy, size);
  if (characters && size > 0) memcpy(characters, source, size);
  TF_TString_Dealloc(text);
  *text = copy;
}

static inline void TF_TString_AppendN(TF_TString* text, const char* source, size_t size) {
  const size_t before = TF_TString_GetSize(text);
  char* characters = NULL;
  if (size == 0) return;
  TF_TString_ReserveAmortized(text, before + size);
  characters = TF_TString_ResizeUninitialized(text, before + size);
  if (characters) memcpy(characters + before, source, size);
}

static inline void TF_TString_Append(TF_TString* text, const TF_TString* source) {
  // Growing comes first, because it moves the characters of a string that is appended to itself.
  TF_TString_ReserveAmortized(text, TF_TString_GetSize(text) + TF_TString_GetSize(source));
  TF_TString_AppendN(text, TF_TString_GetDataPointer(source), TF_TString_GetSize(source));
}

/// Copies the characters that `source` owns, and views any others.
static inline void TF_TString_Assign(TF_TString* text, const TF_TString* source) {
  if (TF_TString_GetType(source) <= TF_TSTR_LARGE) {
    TF_TString_Copy(text, TF_TString_GetDataPointer(source), TF_TString_GetSize(source));
  } else {
    TF_TString_AssignView(text, TF_TString_GetDataPointer(source), TF_TString_GetSize(source));
  }
}

/// Takes over the block that `source` owns, if any, which leaves that empty.
static inline void TF_TString_Move(TF_TString* text, TF_TString* source) {
  if (text == source) return;
  if (TF_TString_GetType(source) == TF_TSTR_LARGE) {
    TF_TString_Dealloc(text);
    *text = *source;
    TF_TString_Init(source);
  } else {
    TF_TString_Assign(text, source);
  }
}

#ifdef __cplusplus
}
#endif

#endif
