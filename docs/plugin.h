/* The C ABI of a plugin library, version 1. abi.md explains it.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef PLUGIN_H
#define PLUGIN_H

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

/* Where one call's answer goes. The host copies what it is given. */
typedef struct plugin_reply {
    size_t size;
    /* Appends to the result. */
    void (*write)(struct plugin_reply *reply, plugin_bytes bytes);
    /* Fails the call with an error in JSON, and drops what was written. */
    void (*fail)(struct plugin_reply *reply, plugin_bytes error);
} plugin_reply;

/* What the host offers. It stays valid for ever. */
typedef struct plugin_host {
    size_t size;
    uint32_t abi;
    /* May be called from any thread at any time. `instance` is the number in the create request. */
    void (*log)(uint64_t instance, uint32_t level, plugin_bytes message);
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
