//go:build wasip1

// A rule for lintr as a WebAssembly module, written straight on the module ABI of docs/reference/modules.md.
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o todo.wasm .
//	go run ./embed manifest.json todo.wasm
package main

import (
	"encoding/binary"
	"encoding/json"
	"runtime"
	"strings"
	"unsafe"
)

// The parts of the input.
const partMethod, partBytes, partRefs = 0, 1, 2

const (
	done      = 0
	asJSON    = 0
	ourStream = 1 | 2 // a reference's flags
	rule      = 1     // the instance's id; streams get the numbers after it
)

//go:wasmimport plugin input
func input(part uint32, to *byte, capacity uint32) uint32

//go:wasmimport plugin output
func output(json string)

//go:wasmimport plugin fail
func fail(json string)

//go:wasmimport plugin attach
func attach(id uint64, flags uint32)

//go:wasmimport plugin call
func call(object uint64, encoding uint32, parts *[6]uint32) uint32

//go:wasmimport plugin release
func release(object uint64)

type finding struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

var (
	streams        = map[uint64][]finding{}
	lastID  uint64 = rule
)

func read(part uint32) []byte {
	bytes := make([]byte, input(part, nil, 0))
	input(part, unsafe.SliceData(bytes), uint32(len(bytes)))
	return bytes
}

func encode(value any) string {
	bytes, _ := json.Marshal(value) // these values always have a JSON form
	return string(bytes)
}

// callHost calls one of the host's objects. Its result or its error is then the input.
func callHost(object uint64, method, args string) uint32 {
	defer runtime.KeepAlive([]string{method, args})
	address := func(text string) uint32 { return uint32(uintptr(unsafe.Pointer(unsafe.StringData(text)))) }
	return call(object, asJSON, &[6]uint32{address(method), uint32(len(method)), address(args), uint32(len(args))})
}

func check() {
	var args struct{ Path string }
	refs := read(partRefs)
	if json.Unmarshal(read(partBytes), &args) != nil || len(refs) == 0 {
		fail(`{"code": "plugin.encoding", "message": "check takes a path and files"}`)
		return
	}
	files, text := binary.LittleEndian.Uint64(refs), ""
	defer release(files)
	if callHost(files, "read", encode(map[string]string{"path": args.Path})) != done || json.Unmarshal(read(partBytes), &text) != nil {
		fail(string(read(partBytes)))
		return
	}
	lastID++
	streams[lastID] = []finding{}
	for at, line := range strings.Split(text, "\n") {
		if _, note, found := strings.Cut(strings.TrimSuffix(line, "\r"), "TODO"); found {
			streams[lastID] = append(streams[lastID], finding{at + 1, "TODO" + note})
		}
	}
	attach(lastID, ourStream)
	output(`{"$ref": 0}`)
}

func next(stream uint64) {
	left := streams[stream]
	count := min(len(left), 100)
	streams[stream] = left[count:]
	output(encode(map[string]any{"items": left[:count], "done": count == len(left)}))
}

//go:wasmexport plugin_create
func pluginCreate() uint64 { return rule }

//go:wasmexport plugin_call
func pluginCall(_, object uint64, _ uint32) uint32 {
	switch method := string(read(partMethod)); {
	case object == rule && method == "check":
		check()
	case object != rule && method == "$next":
		next(object)
	default:
		fail(`{"code": "plugin.unknown-method", "message": "no such method"}`)
	}
	return done
}

//go:wasmexport plugin_destroy
func pluginDestroy(object uint64) { delete(streams, object) }

func main() {}
