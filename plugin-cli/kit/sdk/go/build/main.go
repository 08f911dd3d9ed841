// Build builds the plugin in the current folder: as a process with its sidecar, and as a WebAssembly module.
//
//	go run plugin-registry/sdk/build [FOLDER]
//
// The files are named after the current folder, and go into FOLDER, which is dist by default.
package main

import (
	"encoding/binary"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func run(env []string, program string, args ...string) []byte {
	command := exec.Command(program, args...)
	command.Env, command.Stderr = append(os.Environ(), env...), os.Stderr
	return must(command.Output())
}

func main() {
	log.SetFlags(0)
	folder := append(os.Args, "dist")[1]
	stem := must(filepath.Abs(filepath.Join(folder, filepath.Base(must(os.Getwd())))))
	program, module := stem, stem+".wasm"
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	run(nil, "go", "build", "-buildvcs=false", "-o", program, ".")
	must(0, os.WriteFile(stem+".plugin.toml", run(nil, program, "--sidecar"), 0o644))

	// Go would take an older module, with its manifest, for up to date.
	must(0, os.RemoveAll(module))
	run([]string{"GOOS=wasip1", "GOARCH=wasm"}, "go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", module, ".")
	// Go's linker can't write a custom section. That is a zero, its size, its name and its contents.
	section := append([]byte("\x08.plugins"), run(nil, program, "--module-manifest")...)
	bytes := binary.AppendUvarint(append(must(os.ReadFile(module)), 0), uint64(len(section)))
	must(0, os.WriteFile(module, append(bytes, section...), 0o644))
}
