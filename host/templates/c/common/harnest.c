#include "harnest.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

string format(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    char *text;
    int length = vasprintf(&text, pattern, values);
    va_end(values);
    if (length < 0) abort();
    return (string){(uint8_t *)text, (size_t)length};
}

// Keys count as items too, so this also steps through an object.
bool json_next(string array, string *item) {
    if (array.len < 2 || !strchr("[{", array.ptr[0])) return false;
    uint8_t *start = item->ptr ? item->ptr + item->len : array.ptr + 1;
    uint8_t *last = array.ptr + array.len - 1;
    const char *separators = ",: \t\r\n";
    while (start < last && strchr(separators, *start)) start++;

    uint8_t *end = start;
    int depth = 0;
    for (bool quoted = false; end < last && (quoted || depth > 0 || !strchr(separators, *end)); end++) {
        if (*end == '\\') end++;
        else if (*end == '"') quoted = !quoted;
        else if (!quoted) depth += (*end == '[' || *end == '{') - (*end == ']' || *end == '}');
    }
    *item = (string){start, (size_t)(end - start)};
    return end > start;
}

string json_get(string object, const char *key) {
    for (string item = {0}; json_next(object, &item);) {
        bool found = item.len == strlen(key) + 2 && memcmp(item.ptr + 1, key, item.len - 2) == 0;
        if (json_next(object, &item) && found) return item;
    }
    return (string){0};
}

bool json_is(string value, const char *json) {
    return value.len == strlen(json) && memcmp(value.ptr, json, value.len) == 0;
}

double json_number(string value) {
    if (value.len == 0 || !strchr("-0123456789", value.ptr[0])) return NAN;
    return strtod(strndup((char *)value.ptr, value.len), NULL);
}

string json_text(string value) {
    if (value.len < 2 || value.ptr[0] != '"') return (string){0};
    string text = {malloc(value.len), 0};
    for (char *next = (char *)value.ptr + 1; *next != '"'; next++) {
        char byte = *next;
        if (byte == '\\') {
            const char *letters = "bfnrt", *letter = strchr(letters, *++next);
            byte = letter ? "\b\f\n\r\t"[letter - letters] : *next;
            // harnest writes only control characters as \uXXXX, and those take one byte.
            if (*next == 'u') {
                byte = (char)strtol((char[]){next[3], next[4], 0}, NULL, 16);
                next += 4;
            }
        }
        text.ptr[text.len++] = (uint8_t)byte;
    }
    return text;
}

string json_quote(string text) {
    char *start = malloc(6 * text.len + 2), *end = start;
    *end++ = '"';
    for (size_t at = 0; at < text.len; at++) {
        uint8_t byte = text.ptr[at];
        if (byte < ' ' || byte == '"' || byte == '\\') end += sprintf(end, "\\u%04x", byte);
        else *end++ = (char)byte;
    }
    *end++ = '"';
    return (string){(uint8_t *)start, (size_t)(end - start)};
}
