// An ObjectStore in memory. `myapp plugin schema --lang go` prints its bindings.
package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"plugin-registry/sdk"
)

type memory struct {
	sync.Mutex
	Capacity int
	objects  map[string][]byte
}

func (m *memory) Put(_ context.Context, key string, body []byte) error {
	m.Lock()
	defer m.Unlock()
	if m.objects[key] == nil && len(m.objects) == m.Capacity {
		return &sdk.Error{Code: "full", Message: "can't store " + key, Causes: []string{fmt.Sprint("the capacity is ", m.Capacity)}}
	}
	m.objects[key] = body
	return nil
}

func (m *memory) Get(_ context.Context, key string) ([]byte, error) {
	m.Lock()
	defer m.Unlock()
	if m.objects[key] == nil {
		return nil, sdk.Errorf("not-found", "no object %s", key)
	}
	return m.objects[key], nil
}

func (m *memory) List(_ context.Context, prefix string) ([]string, error) {
	m.Lock()
	defer m.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) }), nil
}

func init() {
	sdk.Register(sdk.Info{Name: "example.io/memory-go", Version: "1.0.0"}, func(setup *sdk.Setup) (ObjectStore, error) {
		m := &memory{Capacity: -1, objects: map[string][]byte{}}
		err := setup.Config(m)
		if m.Capacity == 0 && err == nil {
			err = sdk.Errorf("bad-capacity", "the capacity must be at least 1")
		}
		setup.Log(sdk.LevelInfo, "ready for %s", setup.HostName)
		return m, err
	})
}

func main() { sdk.Serve() }
