//go:build wasip1

package sdk

import (
	"context"
	"encoding/binary"
	"iter"
	"runtime"
	"time"
	"unsafe"
)

// The numbers of the module ABI.
const (
	partMethod, partBytes, partRefs = 0, 1, 2
	statusDone, statusPending       = 0, 2
	flagStream, flagOurs            = 1, 2
	refSize                         = 16
)

//go:wasmimport plugin input
func hostInput(part uint32, to *byte, capacity uint32) uint32

//go:wasmimport plugin output
func hostOutput(json string)

//go:wasmimport plugin attach
func hostAttach(id uint64, flags uint32)

//go:wasmimport plugin fail
func hostFail(json string)

//go:wasmimport plugin log_event
func hostLog(json string)

//go:wasmimport plugin call
func hostCall(object uint64, encoding uint32, parts *[6]uint32) uint32

//go:wasmimport plugin release
func releaseHost(object uint64)

//go:wasmimport plugin cancelled
func hostCancelled(call uint64) uint32

//go:wasmimport plugin wake
func hostWake(call uint64)

// Serve answers the host until it is done. In a module it is never called.
func Serve() {}

func input(part uint32) []byte {
	bytes := make([]byte, hostInput(part, nil, 0))
	hostInput(part, unsafe.SliceData(bytes), uint32(len(bytes)))
	return bytes
}

func inputRefs() []any {
	var refs []ref
	for bytes := input(partRefs); len(bytes) >= refSize; bytes = bytes[refSize:] {
		refs = append(refs, ref{binary.LittleEndian.Uint64(bytes), bytes[8]&flagStream != 0, bytes[8]&flagOurs != 0})
	}
	return resolve(refs)
}

func (r ref) flags() (flags uint32) {
	if r.isStream {
		flags |= flagStream
	}
	if r.isOurs {
		flags |= flagOurs
	}
	return flags
}

func report(err error) {
	if err != nil {
		hostFail(string(mustMarshal(describe(err))))
	}
}

// A task is one call. It runs as a coroutine, so that [Wait] can give the turn back to the host.
type task struct {
	number uint64
	// scope is the one that a cancellation of this call ends.
	scope     *scope
	resume    func() (<-chan struct{}, bool)
	suspend   func(<-chan struct{}) bool
	awaited   <-chan struct{}
	isWatched bool
}

var (
	running *task
	waiting = map[uint64]*task{}
)

// polled is a call's context. A module learns of a cancellation only by asking for it.
type polled struct{ context.Context }

func (c polled) Err() error {
	if running != nil && running.scope == scopeOf(c) && hostCancelled(running.number) != 0 {
		running.scope.cancel()
	}
	return c.Context.Err()
}

func (c polled) Done() <-chan struct{} {
	if watched := running; watched != nil && !watched.isWatched {
		watched.isWatched = true
		go func() {
			for running == watched && c.Err() == nil {
				time.Sleep(2 * time.Millisecond)
			}
			watched.isWatched = false
		}()
	}
	return c.Context.Done()
}

//go:wasmexport plugin_create
func pluginCreate() uint64 {
	refs := inputRefs()
	ctx, own := newScope(0, refs)
	defer own.release()
	instance, _, err := create(ctx, input(partBytes), refs)
	if report(err); err != nil {
		return 0
	}
	return instance.lend(0)
}

//go:wasmexport plugin_call
func pluginCall(number, instance uint64, _ uint32) uint32 {
	method, args, refs, target := string(input(partMethod)), input(partBytes), inputRefs(), find(instance, false)
	ctx, own := newScope(0, refs)
	call := &task{number: number, scope: own}
	if target != nil && target.stream != nil {
		call.scope = target.scope
	}
	call.resume, _ = iter.Pull(func(suspend func(<-chan struct{}) bool) {
		defer own.release()
		call.suspend = suspend
		result, err := target.call(polled{ctx}, method, args, refs)
		if report(err); err == nil {
			hostOutput(string(result.value))
			for _, named := range result.refs {
				hostAttach(named.id, named.flags())
			}
		}
	})
	return call.step()
}

//go:wasmexport plugin_poll
func pluginPoll(number uint64) uint32 {
	if call := waiting[number]; call != nil {
		return call.step()
	}
	return statusDone
}

//go:wasmexport plugin_destroy
func pluginDestroy(instance uint64) {
	if target := find(instance, true); target != nil {
		report(target.destroy())
		wakeReady()
	}
}

func (t *task) step() uint32 {
	defer wakeReady()
	defer func(outer *task) { running = outer }(running)
	running = t
	delete(waiting, t.number)
	awaited, isWaiting := t.resume()
	if !isWaiting {
		return statusDone
	}
	t.awaited, waiting[t.number] = awaited, t
	return statusPending
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func wakeReady() {
	for number, call := range waiting {
		if isClosed(call.awaited) {
			hostWake(number)
		}
	}
}

// Wait returns when done is closed, or with an error when the call is cancelled. In a module, other calls run
// meanwhile, and one of those must close done.
func Wait(ctx context.Context, done <-chan struct{}) error {
	for !isClosed(done) {
		if err := ctx.Err(); err != nil {
			return err
		} else if running == nil || hostCancelled(running.number) != 0 {
			return context.Canceled
		}
		running.suspend(done)
	}
	return nil
}

func callHost(_ context.Context, instance uint64, method string, args message) ([]byte, []any, error) {
	var refs []byte
	for _, named := range args.refs {
		refs = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(refs, named.id), uint64(named.flags()))
	}
	// They must be on the heap, since a stack may move.
	pinned = [3][]byte{[]byte(method), args.value, refs}
	parts, words := pinned, new([6]uint32)
	for at, part := range parts {
		words[2*at], words[2*at+1] = uint32(uintptr(unsafe.Pointer(unsafe.SliceData(part)))), uint32(len(part))
	}
	status := hostCall(instance, 0, words)
	runtime.KeepAlive(parts)
	if status != statusDone {
		return nil, nil, parseError(input(partBytes))
	}
	return input(partBytes), inputRefs(), nil
}

var pinned [3][]byte

func sendLog(log map[string]any) { hostLog(string(mustMarshal(log))) }

// run makes one item for each `$next`, since a second might keep the first waiting.
func (p *producer) run() {
	var next func() (entry, bool)
	next, p.finish = iter.Pull(p.source.entries)
	p.take = func(_ context.Context, waits bool) (entry, bool) {
		if !waits {
			return entry{}, true
		}
		return next()
	}
}
