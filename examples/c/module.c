/* A rule for lintr as a WebAssembly module. docs/reference/modules.md explains the ABI.
 *
 *     clang --target=wasm32-wasi -mexec-model=reactor -O2 -I docs examples/c/module.c -o newline.wasm
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#include <stdlib.h>

#include "json.h"

#define IMPORT(name) __attribute__((import_module("plugin"), import_name(#name))) name
#define EXPORT(name) __attribute__((export_name(#name))) name

/* The manifest is the custom section `.plugins`. In the assembler's strings, \042 is a quote. */
__asm__(".section .custom_section..plugins,\"\",@\n.ascii \""
        "{\\042manifest\\042: 1, \\042module\\042: 1, \\042features\\042: [\\042handles\\042], \\042plugins\\042: [{"
        "\\042name\\042: \\042example.io/newline\\042, \\042kind\\042: \\042Rule\\042,"
        "\\042version\\042: \\0421.0.0\\042, \\042interface\\042: \\0421.0.0\\042}]}\"\n");

enum { METHOD, BYTES, REFS };
enum { DONE, FAILED };

size_t IMPORT(input)(uint32_t part, void *to, size_t capacity);
void IMPORT(output)(const void *bytes, size_t length);
void IMPORT(attach)(uint64_t id, uint32_t flags);
void IMPORT(fail)(const void *json, size_t length);
uint32_t IMPORT(call)(uint64_t object, uint32_t encoding, const plugin_bytes parts[3]);
void IMPORT(release)(uint64_t object);

/* The rule has no state. A stream's id is the line of its one finding, plus FIRST_STREAM. */
enum { RULE = 1, FIRST_STREAM };

static void *allocate(size_t size) {
    void *memory = malloc(size + 1);
    if (!memory) abort();
    return memory;
}

/* One part of what the host has sent. The caller frees it. */
static plugin_bytes read_input(uint32_t part) {
    size_t length = input(part, NULL, 0);
    uint8_t *bytes = allocate(length);
    return (plugin_bytes){bytes, input(part, bytes, length)};
}

/* Calls `files.read(path)`, and answers with a stream. */
static void check(plugin_bytes path, uint64_t files) {
    char *args = allocate(path.len + 16);
    sprintf(args, "{\"path\": %.*s}", (int)path.len, path.ptr);
    uint32_t status = call(files, PLUGIN_JSON, (plugin_bytes[]){bytes_of("read"), bytes_of(args), {0}});
    plugin_bytes answer = read_input(BYTES);
    uint8_t *text = allocate(answer.len);
    size_t length = 0, lines = 1;
    if (status == DONE && json_string(answer, text, &length)) {
        for (size_t at = 0; at < length; at++) lines += text[at] == '\n';
        bool is_open = length && text[length - 1] != '\n';
        attach(FIRST_STREAM + (is_open ? lines : 0), PLUGIN_REF_STREAM | PLUGIN_REF_OF_LIBRARY);
        output("{\"$ref\": 0}", 11);
    } else {
        fail(answer.ptr, answer.len);
    }
    free(text);
    free((void *)answer.ptr);
    free(args);
}

static void next(unsigned long long line) {
    char batch[128] = "{\"items\": [], \"done\": true}";
    if (line) sprintf(batch, "{\"items\": [{\"line\": %llu, \"message\": \"the last line does not end\"}], \"done\": true}", line);
    output(batch, strlen(batch));
}

uint64_t EXPORT(plugin_create)(void) { return RULE; }

uint32_t EXPORT(plugin_call)(uint64_t number, uint64_t object, uint32_t encoding) {
    (void)number, (void)encoding; /* always JSON, since the manifest offers no other */
    plugin_bytes method = read_input(METHOD), args = read_input(BYTES);
    plugin_ref files; /* the one reference that `check` is given */
    if (object == RULE && bytes_are(method, "check") && input(REFS, &files, sizeof files) == sizeof files) {
        check(json_member(args, "path"), files.id);
        release(files.id);
    } else if (object != RULE && bytes_are(method, "$next")) {
        next(object - FIRST_STREAM);
    } else {
        const char *error = "{\"code\": \"plugin.unknown-method\", \"message\": \"no such method\"}";
        fail(error, strlen(error));
    }
    free((void *)method.ptr);
    free((void *)args.ptr);
    return DONE;
}

void EXPORT(plugin_destroy)(uint64_t object) { (void)object; }
