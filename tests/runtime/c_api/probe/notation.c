#include "notation.h"

#include <stdlib.h>

#include "building.h"

enum { max_items = 16 };

static const char* new_name(void) {
  static int count;
  static char name[16];
  snprintf(name, sizeof name, "n%d", count++);
  return name;
}

/// Reads the numbers between two brackets, and returns how many there are, or -1 for `*`.
static int read_numbers(const char* text, int64_t* numbers) {
  if (*text == '*') return -1;
  int count = 0;
  for (; text[1] != '\0' && text[2] != '\0'; text += 1 + strcspn(text + 1, ",]}>")) {
    numbers[count++] = text[1] == '?' ? -1 : strtoll(text + 1, NULL, 10);
  }
  return count;
}

static TF_Output add_integers(TF_Graph* graph, const char* text) {
  int64_t numbers[max_items] = {strtoll(text, NULL, 10)};
  const int rank = *text == '<' ? 2 : *text == '{';
  const int count = rank == 0 ? 1 : read_numbers(text, numbers);
  int32_t values[max_items];
  for (int i = 0; i < count; ++i) values[i] = (int32_t)numbers[i];
  const int64_t dims[] = {rank == 2 ? count / 2 : count, 2};
  return add_constant(graph, new_name(), new_numbers(TF_INT32, dims, rank, values));
}

static TF_Output input_for(TF_Graph* graph, char* text) {
  if (*text == '$') {
    char* colon = strchr(text, ':');
    if (colon != NULL) *colon = '\0';
    return (TF_Output){TF_GraphOperationByName(graph, text + 1),
                       colon != NULL ? colon[1] - '0' : 0};
  }
  static const char prefixes[] = "ilbs";
  static const TF_DataType dtypes[] = {TF_INT32, TF_INT64, TF_BOOL, TF_STRING};
  const char* prefix = strchr(prefixes, *text);
  if (prefix != NULL) ++text;
  if (*text != '[' && *text != '*') return add_integers(graph, text);
  int64_t dims[max_items];
  const int rank = read_numbers(text, dims);
  return add_placeholder(graph, new_name(), prefix != NULL ? dtypes[prefix - prefixes] : TF_FLOAT,
                         dims, rank);
}

static void set_written(TF_OperationDescription* node, const char* name, const char* value) {
  int64_t numbers[max_items];
  if (*value == '[' || *value == '*') {
    TF_SetAttrShape(node, name, numbers, read_numbers(value, numbers));
  } else if (*value == '{') {
    TF_SetAttrIntList(node, name, numbers, read_numbers(value, numbers));
  } else if (strchr("-0123456789", *value) != NULL) {
    TF_SetAttrInt(node, name, strtoll(value, NULL, 10));
  } else if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0) {
    TF_SetAttrBool(node, name, *value == 't');
  } else if (strcmp(value, "float") == 0 || strncmp(value, "int", 3) == 0) {
    TF_SetAttrType(node, name, *value == 'f' ? TF_FLOAT : value[3] == '3' ? TF_INT32 : TF_INT64);
  } else if (*value == '@') {
    TF_SetAttrFuncName(node, name, value + 1, strlen(value + 1));
    TF_SetAttrTypeList(node, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  } else {
    TF_SetAttrString(node, name, value, strlen(value));
  }
}

TF_Operation* add_written(TF_Graph* graph, const char* text) {
  char words[256];
  snprintf(words, sizeof words, "%s", text);
  const char* name = strtok(words, " ");
  TF_OperationDescription* node =
      TF_NewOperation(graph, strtok(NULL, " "), *name == '_' ? new_name() : name);
  TF_Output list[max_items];
  int listed = -1;
  for (char* word = NULL; (word = strtok(NULL, " ")) != NULL;) {
    char* equals = strchr(word, '=');
    if (equals != NULL) {
      *equals = '\0';
      set_written(node, word, equals + 1);
    } else if (*word == '(') {
      listed = 0;
    } else if (*word == ')') {
      TF_AddInputList(node, list, listed);
      listed = -1;
    } else if (listed >= 0) {
      list[listed++] = input_for(graph, word);
    } else {
      TF_AddInput(node, input_for(graph, word));
    }
  }
  return TF_FinishOperation(node, status);
}
