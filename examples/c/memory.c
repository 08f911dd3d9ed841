/* An ObjectStore in memory, as a library with no SDK. docs/reference/abi.md explains the calls.
 *
 *     cc -std=c11 -shared -fPIC -pthread -I docs examples/c/memory.c -o libmemory_c.so
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#define _POSIX_C_SOURCE 200809L /* for open_memstream */

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "json.h"
#include "plugin.h"

PLUGIN_MANIFEST static const char manifest[] =
    "{\"manifest\": 1, \"abi\": 1, \"plugins\": [{"
    "\"name\": \"example.io/memory-c\", \"kind\": \"ObjectStore\","
    "\"version\": \"1.0.0\", \"interface\": \"1.0.0\","
    "\"description\": \"Keeps objects in memory, in C\", \"methods\": ["
    "{\"name\": \"put\", \"args\": [\"key\", \"body\"]},"
    "{\"name\": \"get\", \"args\": [\"key\"]},"
    "{\"name\": \"list\", \"args\": [\"prefix\"]}]}]}";

/* Owned bytes. They have a length because a key may hold NUL. */
typedef struct {
    uint8_t *ptr;
    size_t len;
} string;

typedef struct {
    string key;
    string body; /* in base64, since `get` would only encode it again */
} object;

typedef struct {
    pthread_mutex_t lock; /* the host may make several calls at once */
    uint64_t capacity;
    object *objects; /* sorted by key, which is the order that `list` promises */
    size_t count;
} store;

/* Atomic, since plugin_entry may be called again while another thread logs. */
static const plugin_host *_Atomic the_host;

static plugin_bytes lend(string s) { return (plugin_bytes){s.ptr, s.len}; }

static void fail_out_of_memory(plugin_reply *reply) {
    reply->fail(reply, bytes_of("{\"message\": \"out of memory\"}"));
}

/* Fails with `message` followed by `subject`. Only that is escaped, as only it comes from outside. */
static void fail(plugin_reply *reply, const char *code, const char *message, plugin_bytes subject,
                 const char *cause) {
    char *text = NULL;
    size_t len = 0;
    FILE *out = open_memstream(&text, &len);
    if (!out) {
        fail_out_of_memory(reply);
        return;
    }
    fprintf(out, "{\"code\": \"%s\", \"message\": \"%s", code, message);
    json_escape(out, subject);
    fputc('"', out);
    if (cause) fprintf(out, ", \"causes\": [\"%s\"]", cause);
    fputc('}', out);
    bool whole = !ferror(out);
    if (fclose(out) == 0 && whole && text)
        reply->fail(reply, (plugin_bytes){(const uint8_t *)text, len});
    else
        fail_out_of_memory(reply);
    free(text);
}

/* Copies a string out of an object, or fails the call. The caller frees `out` either way. */
static bool read_string(plugin_bytes from, const char *name, string *out, plugin_reply *reply) {
    plugin_bytes value = json_member(from, name);
    out->ptr = malloc(value.len + 1);
    if (!out->ptr) {
        fail_out_of_memory(reply);
        return false;
    }
    if (json_string(value, out->ptr, &out->len)) return true;
    fail(reply, "plugin.encoding", "expected a string for ", bytes_of(name), NULL);
    return false;
}

/* A body is never decoded here, so without this check a bad one would fail only at `get`. */
static bool is_base64(string s) {
    if (s.len % 4) return false;
    size_t end = s.len;
    while (end && s.ptr[end - 1] == '=') end--;
    for (size_t i = 0; i < end; i++) {
        uint8_t c = s.ptr[i];
        bool letter = (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
        if (!letter && !(c >= '0' && c <= '9') && c != '+' && c != '/') return false;
    }
    /* The host also wants the spare bits before the padding to be zero. */
    if (s.len - end == 1) return one_of(s.ptr[end - 1], "AEIMQUYcgkosw048");
    if (s.len - end == 2) return one_of(s.ptr[end - 1], "AQgw");
    return s.len == end;
}

static int compare(string a, string b) {
    int order = memcmp(a.ptr, b.ptr, a.len < b.len ? a.len : b.len);
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* Whether `key` is there. `at` is where it is, or where it belongs. */
static bool find(const store *s, string key, size_t *at) {
    size_t low = 0, high = s->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(s->objects[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *at = low;
    return low < s->count && compare(s->objects[low].key, key) == 0;
}

/* Swaps `item` for what it replaces, so that the caller has one thing to free whatever happens. */
static void insert(store *s, object *item, plugin_reply *reply) {
    size_t at;
    if (!find(s, item->key, &at)) {
        if (s->count >= s->capacity) {
            char cause[48];
            snprintf(cause, sizeof cause, "the capacity is %" PRIu64, s->capacity);
            fail(reply, "full", "can't store ", lend(item->key), cause);
            return;
        }
        object *grown = realloc(s->objects, (s->count + 1) * sizeof *grown);
        if (!grown) {
            fail_out_of_memory(reply);
            return;
        }
        memmove(grown + at + 1, grown + at, (s->count - at) * sizeof *grown);
        grown[at] = (object){0};
        s->objects = grown;
        s->count++;
    }
    object old = s->objects[at];
    s->objects[at] = *item;
    *item = old;
}

static void put(store *s, plugin_bytes args, plugin_reply *reply) {
    object item = {0};
    if (read_string(args, "key", &item.key, reply) && read_string(args, "body", &item.body, reply)) {
        if (is_base64(item.body)) {
            pthread_mutex_lock(&s->lock);
            insert(s, &item, reply);
            pthread_mutex_unlock(&s->lock);
        } else {
            fail(reply, "plugin.encoding", "expected base64 for ", bytes_of("body"), NULL);
        }
    }
    free(item.key.ptr);
    free(item.body.ptr);
}

static void get(store *s, plugin_bytes args, plugin_reply *reply) {
    string key = {0};
    if (read_string(args, "key", &key, reply)) {
        size_t at;
        /* Held until the host has its copy, since a `put` would free the body. */
        pthread_mutex_lock(&s->lock);
        if (find(s, key, &at)) {
            reply->write(reply, bytes_of("\""));
            reply->write(reply, lend(s->objects[at].body));
            reply->write(reply, bytes_of("\""));
        } else {
            fail(reply, "not-found", "no object ", lend(key), NULL);
        }
        pthread_mutex_unlock(&s->lock);
    }
    free(key.ptr);
}

static void write_keys(const store *s, string prefix, FILE *out) {
    size_t first;
    find(s, prefix, &first);
    fputc('[', out);
    for (size_t i = first; i < s->count; i++) {
        string key = s->objects[i].key;
        if (key.len < prefix.len || memcmp(key.ptr, prefix.ptr, prefix.len) != 0) break;
        fputs(i == first ? "\"" : ",\"", out);
        json_escape(out, lend(key));
        fputc('"', out);
    }
    fputc(']', out);
}

static void list(store *s, plugin_bytes args, plugin_reply *reply) {
    string prefix = {0};
    if (read_string(args, "prefix", &prefix, reply)) {
        char *text = NULL;
        size_t len = 0;
        FILE *out = open_memstream(&text, &len);
        if (out) {
            pthread_mutex_lock(&s->lock);
            write_keys(s, prefix, out);
            pthread_mutex_unlock(&s->lock);
        }
        bool whole = out && !ferror(out);
        if (out && fclose(out) == 0 && whole && text)
            reply->write(reply, (plugin_bytes){(const uint8_t *)text, len});
        else
            fail_out_of_memory(reply);
        free(text);
    }
    free(prefix.ptr);
}

static bool read_capacity(plugin_bytes config, uint64_t *capacity, plugin_reply *reply) {
    plugin_bytes value = json_member(config, "capacity");
    *capacity = UINT64_MAX;
    if (!bytes_are(config, "null") && !json_eat(&config, '{'))
        fail(reply, "plugin.config", "expected an object for ", bytes_of("the configuration"), NULL);
    else if (!bytes_are(value, "null") && !json_uint(value, capacity))
        fail(reply, "plugin.config", "expected an unsigned integer for ", bytes_of("capacity"), NULL);
    else if (*capacity == 0)
        fail(reply, "bad-capacity", "the capacity must be at least 1", bytes_of(""), NULL);
    else
        return true;
    return false;
}

/* A message that can't be made is left out, since it is no reason to fail. */
static void log_ready(plugin_bytes request) {
    static const char start[] = "ready for ";
    const size_t start_len = sizeof start - 1;
    plugin_bytes name = json_member(json_member(request, "host"), "name");
    uint8_t *message = malloc(start_len + name.len);
    uint64_t instance;
    size_t len;
    if (message && json_string(name, message + start_len, &len) &&
        json_uint(json_member(request, "instance"), &instance)) {
        memcpy(message, start, start_len);
        the_host->log(instance, PLUGIN_INFO, (plugin_bytes){message, start_len + len});
    }
    free(message);
}

static void *create(plugin_bytes request, plugin_reply *reply) {
    uint64_t capacity;
    if (!read_capacity(json_member(request, "config"), &capacity, reply)) return NULL;
    store *s = calloc(1, sizeof *s);
    if (!s || pthread_mutex_init(&s->lock, NULL) != 0) {
        free(s);
        fail_out_of_memory(reply);
        return NULL;
    }
    s->capacity = capacity;
    log_ready(request);
    return s;
}

static void call(void *instance, uint32_t encoding, plugin_bytes method, plugin_bytes args,
                 plugin_reply *reply) {
    (void)encoding; /* always JSON, since the manifest offers no other */
    if (bytes_are(method, "put"))
        put(instance, args, reply);
    else if (bytes_are(method, "get"))
        get(instance, args, reply);
    else if (bytes_are(method, "list"))
        list(instance, args, reply);
    else
        fail(reply, "plugin.unknown-method", "no method ", method, NULL);
}

static void destroy(void *instance, plugin_reply *reply) {
    (void)reply;
    store *s = instance;
    for (size_t i = 0; i < s->count; i++) {
        free(s->objects[i].key.ptr);
        free(s->objects[i].body.ptr);
    }
    free(s->objects);
    pthread_mutex_destroy(&s->lock);
    free(s);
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
    if (host->abi != PLUGIN_ABI) return NULL;
    the_host = host;
    return &table;
}
