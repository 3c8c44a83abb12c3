//! An extractor in a language for which harnest has no template or library. It gives the length of a run's longest
//! output. It uses no generator of bindings either, so it lays out its values as the canonical ABI says.

const std = @import("std");

/// Each call gets a fresh instance, so nothing is ever freed.
const allocator = std.heap.wasm_allocator;

const String = extern struct {
    start: [*]const u8,
    length: usize,

    fn of(text: []const u8) String {
        return .{ .start = text.ptr, .length = text.len };
    }
};

const Signal = extern struct { name: String, value: f64 };

/// A `result` of a string or a list. Each of those, and the error's string, is an address and a length.
const Result = extern struct { failed: bool, start: *const anyopaque, length: usize };

/// The part of a run's JSON that this plugin reads.
const Run = struct { trace: []const struct { output: struct { text: []const u8 } } };

const description = String.of(
    \\[{"name": "longest-output", "kind": "extractor", "summary": "Measures a run's longest output, in bytes"}]
);
const no_traits = Result{ .failed = false, .start = "{}", .length = 2 };
var signal: Signal = undefined;
var result: Result = undefined;

extern "harnest:plugin/log@1.1.0" fn write(start: [*]const u8, length: usize) void;

/// The host asks for room for the arguments of a call.
export fn cabi_realloc(old: ?[*]u8, old_size: usize, _: usize, size: usize) [*]u8 {
    const words = allocator.alloc(u64, size / 8 + 1) catch @trap();
    const room: [*]u8 = @ptrCast(words.ptr);
    if (old) |bytes| @memcpy(room, bytes[0..@min(old_size, size)]);
    return room;
}

export fn @"harnest:plugin/about@1.1.0#describe"() *const String {
    return &description;
}

export fn @"harnest:plugin/about@1.1.0#configure"(_: usize, _: usize, _: usize, _: usize) *const Result {
    return &no_traits;
}

export fn @"harnest:plugin/extractor-api@1.1.0#extract"(
    // The plugin's name, and its settings.
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    json: [*]const u8,
    json_length: usize,
    // The previous run, which is optional.
    _: usize,
    _: usize,
    _: usize,
) *const Result {
    const options = std.json.ParseOptions{ .ignore_unknown_fields = true };
    const run = std.json.parseFromSliceLeaky(Run, allocator, json[0..json_length], options) catch |cause| {
        const message = @errorName(cause);
        result = .{ .failed = true, .start = message.ptr, .length = message.len };
        return &result;
    };
    var longest: []const u8 = "";
    for (run.trace) |step| {
        if (step.output.text.len > longest.len) longest = step.output.text;
    }
    write(longest.ptr, @min(longest.len, std.mem.indexOfScalar(u8, longest, '\n') orelse longest.len));
    signal = .{ .name = String.of("longest-output"), .value = @floatFromInt(longest.len) };
    result = .{ .failed = false, .start = &signal, .length = 1 };
    return &result;
}
