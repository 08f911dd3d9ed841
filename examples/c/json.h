/* Just enough JSON for a plugin. Values are slices of the host's bytes, which do not end in NUL, so
 * every read is checked against a length. It does not validate what it skips: a host sends valid JSON.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef JSON_H
#define JSON_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "plugin.h"

static inline plugin_bytes bytes_of(const char *text) {
    return (plugin_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool bytes_are(plugin_bytes bytes, const char *text) {
    return bytes.len == strlen(text) && (bytes.len == 0 || memcmp(bytes.ptr, text, bytes.len) == 0);
}

/* strchr alone would find NUL in every set. */
static inline bool one_of(int c, const char *set) { return c > 0 && strchr(set, c); }

/* Takes one byte, or gives -1 at the end. */
static inline int json_take(plugin_bytes *in) {
    if (in->len == 0) return -1;
    in->len--;
    return *in->ptr++;
}

static inline void json_space(plugin_bytes *in) {
    while (in->len && one_of(*in->ptr, " \t\r\n")) json_take(in);
}

/* Takes `c` if it is next. */
static inline bool json_eat(plugin_bytes *in, char c) {
    json_space(in);
    return in->len && *in->ptr == c && json_take(in) == c;
}

/* Takes one value. It counts depth and does not recurse, since the stack is the host's. */
static inline plugin_bytes json_value(plugin_bytes *in) {
    json_space(in);
    plugin_bytes start = *in;
    size_t depth = 0;
    while (in->len && (depth || !one_of(*in->ptr, ",:]} \t\r\n"))) {
        int c = json_take(in);
        if (c == '{' || c == '[') depth++;
        if (c == '}' || c == ']') depth--;
        if (c != '"') continue;
        while ((c = json_take(in)) != '"' && c != -1)
            if (c == '\\') json_take(in);
    }
    return (plugin_bytes){start.ptr, start.len - in->len};
}

/* Takes the four digits of a \u escape, or gives -1. */
static inline long json_hex(plugin_bytes *in) {
    long unit = 0;
    for (int i = 0; i < 4; i++) {
        int c = json_take(in);
        if (!one_of(c, "0123456789abcdefABCDEF")) return -1;
        unit = unit * 16 + (c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
    }
    return unit;
}

/* Takes one byte or escape of a string, and gives how many bytes of UTF-8 it put in `out`: 0 at the
 * closing quote, and -1 for what is malformed, as half a surrogate pair is. */
static inline int json_char(plugin_bytes *in, uint8_t *out) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    int c = json_take(in);
    if (c == '"') return 0;
    if (c < 0x20) return -1;
    if (c != '\\') {
        *out = (uint8_t)c;
        return 1;
    }
    c = json_take(in);
    if (one_of(c, escapes)) {
        *out = (uint8_t)meanings[strchr(escapes, c) - escapes];
        return 1;
    }
    long point = c == 'u' ? json_hex(in) : -1;
    if (point >= 0xD800 && point <= 0xDFFF) {
        long low = json_take(in) == '\\' && json_take(in) == 'u' ? json_hex(in) : -1;
        if (point > 0xDBFF || low < 0xDC00 || low > 0xDFFF) return -1;
        point = 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
    }
    if (point < 0) return -1;
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (int i = tail; i > 0; i--, point >>= 6) out[i] = (uint8_t)(0x80 | (point & 0x3F));
    out[0] = (uint8_t)(lead[tail] | point);
    return tail + 1;
}

/* Decodes a string. `value.len` bytes at `out` are enough, since no escape is shorter than its UTF-8. */
static inline bool json_string(plugin_bytes value, uint8_t *out, size_t *len) {
    if (!json_eat(&value, '"')) return false;
    int n;
    for (*len = 0; (n = json_char(&value, out + *len)) > 0;) *len += (size_t)n;
    return n == 0;
}

/* Whether `value` is the string `ascii`, however it is escaped. */
static inline bool json_is(plugin_bytes value, const char *ascii) {
    uint8_t c[4];
    if (!json_eat(&value, '"')) return false;
    for (; *ascii; ascii++)
        if (json_char(&value, c) != 1 || c[0] != *ascii) return false;
    return json_char(&value, c) == 0;
}

/* An object's member, or `null` if it has none: for an option, the two mean the same. */
static inline plugin_bytes json_member(plugin_bytes object, const char *name) {
    for (bool more = json_eat(&object, '{'); more; more = json_eat(&object, ',')) {
        plugin_bytes key = json_value(&object);
        if (!json_eat(&object, ':')) break;
        plugin_bytes value = json_value(&object);
        if (json_is(key, name)) return value;
    }
    return bytes_of("null");
}

/* strtoull would need a NUL, and would take a minus sign. */
static inline bool json_uint(plugin_bytes value, uint64_t *out) {
    *out = 0;
    for (size_t i = 0; i < value.len; i++) {
        unsigned digit = (unsigned)value.ptr[i] - '0';
        if (digit > 9 || *out > (UINT64_MAX - digit) / 10) return false;
        *out = *out * 10 + digit;
    }
    return value.len > 0;
}

/* Writes UTF-8 as the inside of a string, so that a caller can put more between the quotes. */
static inline void json_escape(FILE *out, plugin_bytes text) {
    for (int c; (c = json_take(&text)) != -1;) {
        if (c < 0x20 || c == '"' || c == '\\')
            fprintf(out, "\\u%04x", (unsigned)c);
        else
            fputc(c, out);
    }
}

#endif
