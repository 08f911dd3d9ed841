// Embed appends a manifest to a module, as its custom section `.plugins`. Go's linker can't write one.
package main

import (
	"encoding/binary"
	"errors"
	"log"
	"os"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: embed MANIFEST MODULE")
	}
	manifest, manifestErr := os.ReadFile(os.Args[1])
	module, moduleErr := os.ReadFile(os.Args[2])
	if err := errors.Join(manifestErr, moduleErr); err != nil {
		log.Fatal(err)
	}
	// A custom section is a zero, its size, the length of its name, its name and its contents.
	section := append([]byte("\x08.plugins"), manifest...)
	module = binary.AppendUvarint(append(module, 0), uint64(len(section)))
	if err := os.WriteFile(os.Args[2], append(module, section...), 0o644); err != nil {
		log.Fatal(err)
	}
}
