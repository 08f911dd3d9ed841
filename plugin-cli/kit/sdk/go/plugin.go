// Package sdk writes a plugin in Go, on bindings that its host generates.
//
// Implement an interface from the bindings, [Register] it in an init function, and call [Serve] from main.
// `go run plugin-registry/sdk/build` then builds that one source as a process and as a WebAssembly module.
//
// In a process, methods run on several goroutines at once, and what they print goes to stderr. In a module,
// calls take turns, and goroutines run only while a call does.
//
// A handle or a stream from the host lasts as long as the call that got it, and as any handle or stream that this
// call gives out. So does the call's context. Use [Keep] to hold a handle for longer.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"strings"
)

// Info is what a plugin says of itself.
type Info struct {
	// Name is "word" or "domain/word".
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	// Stateless lets the host make an instance again after it is lost.
	Stateless bool `json:"stateless,omitempty"`
	// Wants is what it asks to be granted as a module, such as "read:project".
	Wants []string `json:"wants,omitempty"`
	// Config is a JSON Schema of its configuration, which `describe` shows.
	Config string `json:"config,omitempty"`
}

type plugin struct {
	Info
	Kind      string `json:"kind"`
	Interface string `json:"interface"`
	create    func(*Setup) (reflect.Value, error)
}

var plugins []plugin

// Register adds a plugin, whose instances create makes. T is an interface from the bindings.
func Register[T any](info Info, create func(*Setup) (T, error)) {
	declared := declarationOf[T]()
	plugins = append(plugins, plugin{info, declared.kind, declared.version, func(setup *Setup) (reflect.Value, error) {
		instance, err := create(setup)
		return reflect.ValueOf(&instance).Elem(), err
	}})
}

// manifest describes the plugins. The delivery is "protocol" or "module".
func manifest(delivery string) []byte {
	bytes, _ := json.Marshal(map[string]any{"manifest": 1, delivery: 1, "features": []string{"cancel", "handles"}, "plugins": plugins})
	return bytes
}

// Setup is what an instance knows of its host. The instance may keep it.
type Setup struct {
	HostName, HostVersion string

	request createRequest
	refs    []any
}

type createRequest struct {
	Instance   uint64
	Name, Kind string
	Config     json.RawMessage
	Host       struct{ Name, Version string }
	Services   []struct{ Kind, Interface string }
}

// Config reads the host's configuration into a value, as [json.Unmarshal] does.
func (s *Setup) Config(into any) error {
	if err := json.Unmarshal(s.request.Config, into); err != nil && len(s.request.Config) > 0 {
		return Errorf("plugin.config", "bad configuration: %v", err)
	}
	return nil
}

// Level is how much a log message matters.
type Level string

// The levels.
const (
	LevelError Level = "error"
	LevelWarn  Level = "warn"
	LevelInfo  Level = "info"
	LevelDebug Level = "debug"
)

// Log writes to the host's log.
func (s *Setup) Log(level Level, format string, args ...any) {
	sendLog(map[string]any{"instance": s.request.Instance, "level": level, "message": fmt.Sprintf(format, args...)})
}

// Service gives the host's service with the interface T. It lasts as long as the instance.
func Service[T any](s *Setup) (service T, err error) {
	declared := declarationOf[T]()
	major := func(version string) string { return strings.Split(version, ".")[0] }
	for at, offered := range s.request.Services {
		if offered.Kind == declared.kind && major(offered.Interface) == major(declared.version) {
			return declared.proxy(s.refs[at].(*Remote)).(T), nil
		}
	}
	if runtime.GOOS == "wasip1" {
		return service, Errorf("plugin.not-found", "%s provides no %s service to this module; a host that has version %s grants it with `Grants::service`", s.HostName, declared.kind, declared.version)
	}
	return service, Errorf("plugin.not-found", "%s provides no %s service of version %s", s.HostName, declared.kind, declared.version)
}

// create makes the instance that the host asks for. Its scope holds the services.
func create(ctx context.Context, params []byte, refs []any) (made *object, number uint64, err error) {
	defer catch(&err)
	setup := &Setup{refs: refs}
	if err := json.Unmarshal(params, &setup.request); err != nil {
		return nil, 0, misfit("%v", err)
	}
	setup.HostName, setup.HostVersion = setup.request.Host.Name, setup.request.Host.Version
	for _, candidate := range plugins {
		if candidate.Name == setup.request.Name && candidate.Kind == setup.request.Kind {
			instance, err := candidate.create(setup)
			if err != nil {
				return nil, 0, err
			}
			return (&object{value: instance}).hold(ctx), setup.request.Instance, nil
		}
	}
	return nil, 0, Errorf("plugin.not-found", "this file has no plugin `%s`", setup.request.Name)
}
