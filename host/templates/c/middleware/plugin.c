#include <stdlib.h>
#include <string.h>

#include "harnest.h"

void exports_harnest_plugin_about_describe(string *description) {
    *description = format("[{\"name\": \"my-plugin\", \"kind\": \"middleware\", \"version\": \"0.1.0\","
                          "  \"summary\": \"Leaves log lines out of results\", \"aims_at_cost\": true,"
                          "  \"settings\": {\"prefix\": {\"default\": \"INFO\", \"tune\": [\"DEBUG\"],"
                          "                              \"about\": \"Lines that start with this are left out.\"}}}]");
}

bool exports_harnest_plugin_about_configure(string *plugin, string *settings, string *traits, string *error) {
    if (!json_text(json_get(*settings, "prefix")).ptr) {
        *error = format("`prefix` must be text");
        return false;
    }
    *traits = format("{}");
    return true;
}

// The text without the lines that start with the prefix. Its `len` is 0 if it has no such line.
static string quiet(string text, string prefix) {
    char *kept = malloc(text.len + 1);
    int length = 0, cut = 0;
    for (size_t start = 0, end = 0; start <= text.len; start = ++end) {
        while (end < text.len && text.ptr[end] != '\n') end++;
        if (end - start >= prefix.len && memcmp(text.ptr + start, prefix.ptr, prefix.len) == 0) {
            cut++;
        } else {
            memcpy(kept + length, text.ptr + start, end - start);
            length += end - start;
            kept[length++] = '\n';
        }
    }
    return cut ? format("%.*s[%d lines left out]", length, kept, cut) : (string){0};
}

bool exports_harnest_plugin_middleware_api_before_call(string *plugin, string *settings, string *view, string *state,
                                                       exports_harnest_plugin_middleware_api_edited_t *edited,
                                                       string *error) {
    string prefix = json_text(json_get(*settings, "prefix")), items = json_get(*view, "items"), edits = {0};
    double step = json_number(json_get(*view, "step"));
    uint32_t index = 0;
    for (string item = {0}; json_next(items, &item); index++) {
        // Edits stick, and to edit an older result would break the provider's cache.
        if (!json_is(json_get(item, "kind"), "\"result\"") || json_number(json_get(item, "step")) != step) continue;
        string text;
        harnest_plugin_conversation_text(index, &text);
        text = quiet(text, prefix);
        if (text.len == 0) continue;
        text = json_quote(text);
        edits = format("%.*s%s{\"do\": \"replace\", \"item\": %u, \"text\": %.*s}", (int)edits.len, edits.ptr,
                       edits.len ? ", " : "", index, (int)text.len, text.ptr);
    }
    edited->edits = format("[%.*s]", (int)edits.len, edits.ptr);
    edited->state = *state;
    return true;
}

// Called only if `configure` says "reads_replies": true. With no answer, the reply passes.
bool exports_harnest_plugin_middleware_api_after_reply(string *plugin, string *settings, string *view, string *reply,
                                                       string *state,
                                                       exports_harnest_plugin_middleware_api_answered_t *answered,
                                                       string *error) {
    *answered = (exports_harnest_plugin_middleware_api_answered_t){.state = *state};
    return true;
}
