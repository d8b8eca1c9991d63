#define _POSIX_C_SOURCE 200809L
#include "proto_text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { max_values = 4096 };

static uint64_t take_varint(const uint8_t** next) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const uint8_t byte = *(*next)++;
    value |= (uint64_t)(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
}

static int compare_texts(const void* a, const void* b) {
  return strcmp(*(char* const*)a, *(char* const*)b);
}

static void write_fields(FILE* out, const uint8_t* bytes, size_t size, const ProtoField* fields,
                         const char* separator);

/// `bytes` is null for a varint, whose value is `number`. Otherwise that is their count.
static char* value_text(const uint8_t* bytes, uint64_t number, const ProtoField* fields) {
  char* text = NULL;
  size_t length = 0;
  FILE* out = open_memstream(&text, &length);
  if (bytes == NULL) {
    fprintf(out, "%" PRId64, (int64_t)number);
  } else if (fields != NULL) {
    fputs("{", out);
    write_fields(out, bytes, number, fields, " ");
    fputs(" }", out);
  } else {
    for (size_t i = 0; i < number; ++i) {
      fprintf(out, bytes[i] >= ' ' && bytes[i] <= '~' ? "%c" : "\\x%02x", bytes[i]);
    }
  }
  fclose(out);
  return text;
}

/// Stores the text of each value of `field`, and returns their count.
static int find_values(const uint8_t* bytes, size_t size, const ProtoField* field, char** texts) {
  int count = 0;
  for (const uint8_t* next = bytes; size > 0 && next < bytes + size && count < max_values;) {
    const uint64_t tag = take_varint(&next);
    const int wire_type = tag & 7;
    const uint64_t number = wire_type == 1 ? 8 : wire_type == 5 ? 4 : take_varint(&next);
    const uint8_t* value = wire_type == 0 ? NULL : next;
    if (value != NULL) next += number;
    if ((int)(tag >> 3) == field->number) texts[count++] = value_text(value, number, field->fields);
  }
  return count;
}

static void write_fields(FILE* out, const uint8_t* bytes, size_t size, const ProtoField* fields,
                         const char* separator) {
  for (const ProtoField* field = fields; field->name != NULL; ++field) {
    char* texts[max_values];
    const int count = find_values(bytes, size, field, texts);
    if (field->is_unordered) qsort(texts, count, sizeof *texts, compare_texts);
    for (int i = 0; i < count; ++i) {
      fprintf(out, "%s%s=%s", separator, field->name, texts[i]);
      free(texts[i]);
    }
  }
}

void print_proto(const char* label, TF_Buffer* message, const ProtoField* fields) {
  printf("%s:", label);
  write_fields(stdout, message->data, message->length, fields, "\n  ");
  printf("\n");
  TF_DeleteBuffer(message);
}
