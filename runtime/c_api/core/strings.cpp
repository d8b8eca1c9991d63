#include "tensorflow/c/tf_tstring.h"

static_assert(sizeof(TF_TString) == 24);

void TF_StringInit(TF_TString* text) {
  TF_TString_Init(text);
}

void TF_StringCopy(TF_TString* text, const char* source, size_t size) {
  TF_TString_Copy(text, source, size);
}

void TF_StringAssignView(TF_TString* text, const char* characters, size_t size) {
  TF_TString_AssignView(text, characters, size);
}

void TF_StringDealloc(TF_TString* text) {
  TF_TString_Dealloc(text);
}

const char* TF_StringGetDataPointer(const TF_TString* text) {
  return TF_TString_GetDataPointer(text);
}

TF_TString_Type TF_StringGetType(const TF_TString* text) {
  return TF_TString_GetType(text);
}

size_t TF_StringGetSize(const TF_TString* text) {
  return TF_TString_GetSize(text);
}

size_t TF_StringGetCapacity(const TF_TString* text) {
  return TF_TString_GetCapacity(text);
}
