// Strings, a reader for the JSON that harnest sends, and a writer of JSON strings. The reader trusts its input.
//
// Each call gets a fresh instance, so nothing needs freeing. But the bindings free each string and list
// that a plugin returns: give them one from `format` or `malloc`, never a literal or a part of another.
#pragma once

#include "build/bindings.h"

// Not ended by a NUL: print one with "%.*s", (int)text.len, text.ptr.
typedef bindings_string_t string;

// A new string, as printf would write it.
__attribute__((format(printf, 1, 2))) string format(const char *pattern, ...);

// The JSON of an object's value. Its `len` is 0 if there is no such key.
string json_get(string object, const char *key);

// Steps through an array: for (string item = {0}; json_next(array, &item);) { ... }
bool json_next(string array, string *item);

// Whether the value is written exactly so: json_is(json_get(item, "failed"), "true").
bool json_is(string value, const char *json);

// NAN if the value is not a number.
double json_number(string value);

// The text of a JSON string, as a new string. Its `ptr` is NULL if the value is not a string.
string json_text(string value);

// A text as a JSON string, with its quotes, as a new string.
string json_quote(string text);
