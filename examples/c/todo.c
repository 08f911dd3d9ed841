/* A rule for lintr that calls its host back and streams its findings. docs/reference/abi.md explains how.
 *
 *     cc -std=c11 -shared -fPIC -I docs examples/c/todo.c -o libtodo_c.so
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#define _POSIX_C_SOURCE 200809L /* for open_memstream */

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "json.h"
#include "plugin.h"

PLUGIN_MANIFEST static const char manifest[] =
    "{\"manifest\": 1, \"abi\": 1, \"features\": [\"handles\"], \"plugins\": [{"
    "\"name\": \"example.io/todo-c\", \"kind\": \"Rule\","
    "\"version\": \"1.0.0\", \"interface\": \"1.0.0\","
    "\"description\": \"Finds TODO notes, in C\","
    "\"methods\": [{\"name\": \"check\", \"args\": [\"path\", \"files\"]}]}]}";

static const plugin_host *_Atomic the_host;

/* A stream of findings. The rule itself has no state, so its instance is NULL. */
typedef struct {
    uint64_t line;
    plugin_bytes unread;
    uint8_t text[];
} findings;

/* Bytes that are collected in memory. */
typedef struct {
    FILE *out;
    char *ptr;
    size_t len;
} buffer;

static bool buffer_open(buffer *b) { return (b->out = open_memstream(&b->ptr, &b->len)) != NULL; }

/* The bytes so far, or none if memory ran out. */
static plugin_bytes buffer_bytes(buffer *b) {
    bool whole = b->out && fflush(b->out) == 0 && !ferror(b->out);
    return (plugin_bytes){(const uint8_t *)b->ptr, whole ? b->len : 0};
}

static void buffer_free(buffer *b) {
    if (b->out) fclose(b->out);
    free(b->ptr);
}

static void fail_out_of_memory(plugin_reply *reply) {
    reply->fail(reply, bytes_of("{\"message\": \"out of memory\"}"));
}

/* Our own reply, for a call to the host. An error goes straight on to the call that we serve. */
typedef struct {
    plugin_reply reply;
    plugin_reply *served;
    buffer result;
    bool failed;
} callback;

static void callback_write(plugin_reply *reply, plugin_bytes bytes) {
    if (bytes.len) fwrite(bytes.ptr, 1, bytes.len, ((callback *)reply)->result.out);
}

static void callback_fail(plugin_reply *reply, plugin_bytes error) {
    callback *c = (callback *)reply;
    c->failed = true;
    c->served->fail(c->served, error);
}

/* Calls `files.read(path)`, and makes a stream over the text. On failure it fails `reply`. */
static findings *read_file(uint64_t files, plugin_bytes path, plugin_reply *reply) {
    callback c = {.served = reply};
    c.reply = (plugin_reply){.size = sizeof c.reply, .write = callback_write, .fail = callback_fail};
    buffer args = {0};
    findings *f = NULL;
    if (buffer_open(&args) && buffer_open(&c.result)) {
        fputs("{\"path\": ", args.out);
        fwrite(path.ptr, 1, path.len, args.out);
        fputc('}', args.out);
        the_host->call(the_host, files, PLUGIN_JSON, bytes_of("read"), buffer_bytes(&args), &c.reply);
        plugin_bytes json = buffer_bytes(&c.result);
        if (!c.failed && (f = calloc(1, sizeof *f + json.len))) {
            f->unread.ptr = f->text;
            if (!json_string(json, f->text, &f->unread.len)) {
                free(f);
                f = NULL;
            }
        }
    }
    if (!f && !c.failed) fail_out_of_memory(reply);
    buffer_free(&args);
    buffer_free(&c.result);
    return f;
}

static void check(plugin_bytes args, plugin_reply *reply) {
    uint64_t at;
    if (!json_uint(json_member(json_member(args, "files"), "$ref"), &at) || at >= reply->ref_count) {
        reply->fail(reply, bytes_of("{\"code\": \"plugin.encoding\", \"message\": \"no `files`\"}"));
        return;
    }
    findings *f = read_file(reply->refs[at].id, json_member(args, "path"), reply);
    if (!f) return;
    reply->attach(reply, (plugin_ref){(uintptr_t)f, PLUGIN_REF_STREAM | PLUGIN_REF_OF_LIBRARY});
    reply->write(reply, bytes_of("{\"$ref\": 0}"));
}

/* Takes the next line, and gives what it has from TODO on, which may be nothing. */
static plugin_bytes take_note(findings *f) {
    plugin_bytes line = {f->unread.ptr, 0};
    for (int c; (c = json_take(&f->unread)) != -1 && c != '\n';) line.len++;
    if (line.len && line.ptr[line.len - 1] == '\r') line.len--;
    f->line++;
    while (line.len && (line.len < 4 || memcmp(line.ptr, "TODO", 4) != 0)) json_take(&line);
    return line;
}

/* Answers with the next findings. The host reads a stream from one thread at a time. */
static void next(findings *f, plugin_reply *reply) {
    buffer batch = {0};
    if (buffer_open(&batch)) {
        fputs("{\"items\": [", batch.out);
        for (int count = 0; count < 100 && f->unread.len;) {
            plugin_bytes note = take_note(f);
            if (!note.len) continue;
            fprintf(batch.out, "%s{\"line\": %" PRIu64 ", \"message\": \"", count++ ? "," : "", f->line);
            json_escape(batch.out, note);
            fputs("\"}", batch.out);
        }
        fprintf(batch.out, "], \"done\": %s}", f->unread.len ? "false" : "true");
    }
    plugin_bytes json = buffer_bytes(&batch);
    if (json.len)
        reply->write(reply, json);
    else
        fail_out_of_memory(reply);
    buffer_free(&batch);
}

/* Each of the host's objects that comes with a call is ours, until we release it. */
static void release_refs(const plugin_reply *reply) {
    for (size_t i = 0; i < reply->ref_count; i++)
        if (!(reply->refs[i].flags & PLUGIN_REF_OF_LIBRARY))
            the_host->destroy(the_host, reply->refs[i].id, NULL);
}

static void *create(plugin_bytes request, plugin_reply *reply) {
    (void)request;
    release_refs(reply); /* the host's services, which this rule does not use */
    return NULL;
}

static void call(void *object, uint32_t encoding, plugin_bytes method, plugin_bytes args,
                 plugin_reply *reply) {
    (void)encoding; /* always JSON, since the manifest offers no other */
    if (!object && bytes_are(method, "check"))
        check(args, reply);
    else if (object && bytes_are(method, "$next"))
        next(object, reply);
    else
        reply->fail(reply, bytes_of("{\"code\": \"plugin.unknown-method\", \"message\": \"no such method\"}"));
    release_refs(reply);
}

static void destroy(void *object, plugin_reply *reply) {
    (void)reply;
    free(object);
}

const plugin_table *plugin_entry(const plugin_host *host) {
    static const plugin_table table = {
        .size = sizeof table,
        .abi = PLUGIN_ABI,
        .manifest = {(const uint8_t *)manifest, sizeof manifest - 1},
        .create = create,
        .call = call,
        .destroy = destroy,
    };
    /* A host that has these fields also has all those of plugin_reply. */
    if (host->abi != PLUGIN_ABI || !PLUGIN_HAS(plugin_host, host, event)) return NULL;
    the_host = host;
    return &table;
}
