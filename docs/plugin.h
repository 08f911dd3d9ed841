/* The C ABI of a plugin library, version 1. reference/abi.md explains it.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef PLUGIN_H
#define PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PLUGIN_ABI 1

enum { PLUGIN_JSON = 0, PLUGIN_MSGPACK = 1 };
enum { PLUGIN_ERROR = 1, PLUGIN_WARN = 2, PLUGIN_INFO = 3, PLUGIN_DEBUG = 4 };

/* Bytes lent until the function that was given them returns. They do not end in NUL. */
typedef struct plugin_bytes {
    const uint8_t *ptr;
    size_t len;
} plugin_bytes;

/* A handle or a stream in a call's arguments or result. In the value it is {"$ref": N}, where N is
 * its place in the call's list of these. */
typedef struct plugin_ref {
    uint64_t id; /* the host's number for its object, or the library's pointer to its own */
    uint32_t flags;
} plugin_ref;

enum { PLUGIN_REF_STREAM = 1, PLUGIN_REF_OF_LIBRARY = 2 };

/* Whether a plugin_reply or a plugin_host from the other side has this field. */
#define PLUGIN_HAS(type, table, field) \
    ((table)->size >= offsetof(type, field) + sizeof((table)->field))

/* One call: where its answer goes, and what came with it. The caller copies what it is given. */
typedef struct plugin_reply {
    size_t size;
    /* Appends to the result. */
    void (*write)(struct plugin_reply *reply, plugin_bytes bytes);
    /* Fails the call with an error in JSON, and drops what was written. */
    void (*fail)(struct plugin_reply *reply, plugin_bytes error);

    /* A host of release 0.1 has none of the rest. */

    /* Appends to the result's references. It may be NULL if the caller takes none. */
    void (*attach)(struct plugin_reply *reply, plugin_ref ref);
    /* Whether the call is no longer wanted. Any thread may ask. NULL if it can't be cancelled. */
    bool (*cancelled)(const struct plugin_reply *reply);
    /* The references of the arguments. */
    const plugin_ref *refs;
    size_t ref_count;
    /* How many other calls this one is inside. */
    uint32_t depth;
} plugin_reply;

/* What the host offers. It stays valid for ever, and any thread may call it at any time. */
typedef struct plugin_host {
    size_t size;
    uint32_t abi;
    /* `instance` is the number in the create request. */
    void (*log)(uint64_t instance, uint32_t level, plugin_bytes message);

    /* A host of release 0.1 has none of the rest. */

    /* Calls a method of one of the host's handles or streams. */
    void (*call)(const struct plugin_host *host, uint64_t id, uint32_t encoding, plugin_bytes method,
                 plugin_bytes args, plugin_reply *reply);
    /* Releases one of them. `reply` may be NULL. */
    void (*destroy)(const struct plugin_host *host, uint64_t id, plugin_reply *reply);
    /* Logs an event with fields, in the JSON of the process protocol's $log. */
    void (*event)(const struct plugin_host *host, plugin_bytes json);
} plugin_host;

/* What the library offers. It must stay valid for ever. */
typedef struct plugin_table {
    size_t size; /* sizeof(plugin_table) */
    uint32_t abi;
    plugin_bytes manifest;
    void *(*create)(plugin_bytes request, plugin_reply *reply);
    void (*call)(void *instance, uint32_t encoding, plugin_bytes method, plugin_bytes args,
                 plugin_reply *reply);
    void (*destroy)(void *instance, plugin_reply *reply);
} plugin_table;

/* PLUGIN_MANIFEST const char manifest[] = "{...}"; puts the manifest where hosts read it. */
#if defined(_MSC_VER)
#pragma section(".plugins", read)
#define PLUGIN_MANIFEST __declspec(allocate(".plugins"))
#elif defined(__APPLE__)
#define PLUGIN_MANIFEST __attribute__((used, section("__DATA,__plugins")))
#else
#define PLUGIN_MANIFEST __attribute__((used, section(".plugins")))
#endif

#if defined(_WIN32)
#define PLUGIN_EXPORT __declspec(dllexport)
#else
#define PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

/* The one symbol that a library exports. It may be called more than once. NULL turns the host down. */
PLUGIN_EXPORT const plugin_table *plugin_entry(const plugin_host *host);

#ifdef __cplusplus
}
#endif

#endif
