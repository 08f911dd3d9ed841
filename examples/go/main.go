// An ObjectStore in memory, with no SDK. docs/protocol.md explains the messages.
//
// The host finds the binary by its sidecar, so install the two together:
//
//	go build -o DIR/memory-go . && cp memory-go.plugin.toml DIR
package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
)

type object = map[string]any

// The host checks this against memory-go.plugin.toml.
var plugin = object{
	"name":      "example.io/memory-go",
	"kind":      "ObjectStore",
	"version":   "1.0.0",
	"interface": "1.0.0",
}

// A failure is an error in the shape that JSON-RPC gives it.
type failure struct {
	Number  int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Code   string   `json:"code"`
		Causes []string `json:"causes,omitempty"`
	} `json:"data"`
}

func (f *failure) Error() string { return f.Message }

func fail(code, message string, causes ...string) error {
	f := &failure{Number: -32000, Message: message}
	f.Data.Code, f.Data.Causes = code, causes
	if code == "plugin.unknown-method" {
		f.Number = -32601 // The protocol wants this for any request that is not known.
	}
	return f
}

// A memory is one instance.
type memory struct {
	capacity uint64
	mu       sync.RWMutex
	objects  map[string][]byte // A body is replaced, never changed, so it may be read unlocked.
}

func newMemory(config json.RawMessage) (*memory, error) {
	// Not a struct, which would also match "Capacity", a field that must be ignored.
	var settings map[string]json.RawMessage
	if config != nil && json.Unmarshal(config, &settings) != nil {
		return nil, fail("plugin.config", "expected an object for the configuration")
	}
	capacity := uint64(math.MaxUint64) // Unmarshal leaves this for null.
	if value, found := settings["capacity"]; found && json.Unmarshal(value, &capacity) != nil {
		return nil, fail("plugin.config", "expected an unsigned integer for capacity")
	}
	if capacity == 0 {
		return nil, fail("bad-capacity", "the capacity must be at least 1")
	}
	return &memory{capacity: capacity, objects: map[string][]byte{}}, nil
}

func (m *memory) put(args object) (any, error) {
	key, err := readString(args, "key")
	if err != nil {
		return nil, err
	}
	body, err := readBytes(args, "body")
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.objects[key]; !found && uint64(len(m.objects)) >= m.capacity {
		return nil, fail("full", "can't store "+key, fmt.Sprintf("the capacity is %d", m.capacity))
	}
	m.objects[key] = body
	return nil, nil
}

func (m *memory) get(args object) (any, error) {
	key, err := readString(args, "key")
	if err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	body, found := m.objects[key]
	if !found {
		return nil, fail("not-found", "no object "+key)
	}
	return body, nil
}

func (m *memory) list(args object) (any, error) {
	prefix, err := readString(args, "prefix")
	if err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	keys := []string{} // A nil slice would be sent as null.
	for key := range m.objects {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

var methods = map[string]func(*memory, object) (any, error){
	"put":  (*memory).put,
	"get":  (*memory).get,
	"list": (*memory).list,
}

func readString(args object, name string) (string, error) {
	value, ok := args[name].(string)
	if !ok {
		return "", fail("plugin.encoding", "expected a string for "+name)
	}
	return value, nil
}

func readBytes(args object, name string) ([]byte, error) {
	text, err := readString(args, name)
	if err != nil {
		return nil, err
	}
	value, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, fail("plugin.encoding", "expected base64 for "+name)
	}
	return value, nil
}

// One shape serves every method, so that a large body is parsed only once.
type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Instance uint64
		Args     object // A struct would read a missing argument as an empty one.
		Config   json.RawMessage
		Host     struct{ Name string }
	}
}

type server struct {
	stores sync.Map   // from an instance's number to its *memory
	stdout sync.Mutex // keeps lines whole
}

func (s *server) send(message object) {
	message["jsonrpc"] = "2.0"
	encoder := json.NewEncoder(os.Stdout)
	s.stdout.Lock()
	defer s.stdout.Unlock()
	if err := encoder.Encode(message); err != nil {
		log.Fatal(err)
	}
}

func (s *server) answer(r request) (any, error) {
	instance := r.Params.Instance
	switch r.Method {
	case "$hello":
		return object{"protocol": 1, "plugins": []object{plugin}}, nil
	case "$create":
		store, err := newMemory(r.Params.Config)
		if err != nil {
			return nil, err
		}
		s.stores.Store(instance, store)
		params := object{"instance": instance, "level": "info", "message": "ready for " + r.Params.Host.Name}
		s.send(object{"method": "$log", "params": params})
		return nil, nil
	case "$destroy":
		s.stores.Delete(instance)
		return nil, nil
	}
	method, found := methods[r.Method]
	if !found {
		return nil, fail("plugin.unknown-method", "no method "+r.Method)
	}
	store, found := s.stores.Load(instance)
	if !found {
		return nil, fail("plugin.encoding", fmt.Sprintf("no instance %d", instance))
	}
	return method(store.(*memory), r.Params.Args)
}

func (s *server) serve(line []byte) {
	var r request
	// Unmarshal reads on past a field of the wrong type, which a method that is not known may have.
	if err := json.Unmarshal(line, &r); err != nil && r.Method == "" {
		log.Fatal(err)
	}
	if r.ID == nil {
		return // A notification must get no answer.
	}
	if result, err := s.answer(r); err != nil {
		s.send(object{"id": r.ID, "error": err})
	} else {
		s.send(object{"id": r.ID, "result": result})
	}
}

func main() {
	var s server
	var calls sync.WaitGroup
	defer calls.Wait()
	// Not a Scanner, which limits the length of a line and reuses its buffer.
	input := bufio.NewReaderSize(os.Stdin, 64<<10)
	for {
		line, err := input.ReadBytes('\n')
		if err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		calls.Add(1)
		go func() {
			defer calls.Done()
			s.serve(line)
		}()
	}
}
