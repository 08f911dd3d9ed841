//go:build !wasip1

package sdk

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
)

// The protocol takes stdin and stdout before any code of the plugin's runs.
var stdin, stdout = os.Stdin, os.Stdout

func init() {
	os.Stdout = os.Stderr
	os.Stdin, _ = os.Open(os.DevNull)
}

// A frame is one line of the protocol.
type frame struct {
	Version string              `json:"jsonrpc"`
	ID      json.RawMessage     `json:"id,omitempty"`
	Method  string              `json:"method,omitempty"`
	Params  json.RawMessage     `json:"params,omitempty"`
	Result  json.RawMessage     `json:"result,omitempty"`
	Error   *frameError         `json:"error,omitempty"`
	Refs    []map[string]uint64 `json:"refs,omitempty"`
	Depth   int                 `json:"depth,omitempty"`

	resolved []any
}

type frameError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    Error  `json:"data"`
}

var (
	writing sync.Mutex
	// served has the scope of each request in flight, and answers a channel for each of ours, by their ids.
	served, answers sync.Map
)

// Serve answers the host until it is done. In a module it is never called.
func Serve() {
	if len(os.Args) > 1 {
		describeFile(os.Args[1])
		return
	}
	for lines := bufio.NewReader(stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		if message := new(frame); parse(line, message) == nil {
			receive(message)
		}
	}
}

// describeFile prints the manifest of the module or the sidecar of the process, for the build command.
func describeFile(flag string) {
	if flag == "--module-manifest" {
		stdout.Write(manifest("module"))
		return
	} else if flag != "--sidecar" {
		fmt.Fprintln(stdout, "This is a plugin. Install it with its host's `plugin add FILE`.")
		return
	}
	for _, registered := range plugins {
		var fields map[string]json.RawMessage
		var lines []string
		json.Unmarshal(mustMarshal(registered), &fields)
		for key, value := range fields {
			lines = append(lines, fmt.Sprintf("%s = %s\n", key, value))
		}
		slices.Sort(lines)
		fmt.Fprint(stdout, "[[plugins]]\n", strings.Join(lines, ""))
	}
}

func send(message frame, refs []ref) {
	message.Version = "2.0"
	for _, named := range refs {
		message.Refs = append(message.Refs, map[string]uint64{map[bool]string{false: "handle", true: "stream"}[named.isStream]: named.id})
	}
	line := append(mustMarshal(message), '\n')
	writing.Lock()
	defer writing.Unlock()
	stdout.Write(line)
}

func notify(method string, params map[string]any) {
	send(frame{Method: method, Params: mustMarshal(params)}, nil)
}

// receive routes one message. Messages are routed in order, and none of the plugin's code runs here.
func receive(request *frame) {
	var refs []ref
	for _, named := range request.Refs {
		for kind, id := range named {
			refs = append(refs, ref{id, kind == "stream", id%2 == 0})
		}
	}
	request.resolved = resolve(refs)
	var params struct {
		Instance uint64
		ID, Args json.RawMessage
	}
	json.Unmarshal(request.Params, &params)
	if request.Method == "" {
		if waiting, ok := answers.LoadAndDelete(string(request.ID)); ok {
			waiting.(chan *frame) <- request
		}
	} else if call, ok := served.Load(string(params.ID)); ok && request.Method == "$cancel" {
		call.(*scope).cancel()
	} else if request.ID != nil || request.Method == "$destroy" {
		ctx, call := newScope(request.Depth+1, request.resolved)
		if request.ID != nil {
			served.Store(string(request.ID), call)
		}
		target := find(params.Instance, request.Method == "$destroy")
		go func() {
			defer call.release()
			result, err := run(ctx, request, target, params.Args)
			served.Delete(string(request.ID))
			respond(request.ID, result, err)
		}()
	}
}

func run(ctx context.Context, request *frame, target *object, args []byte) (message, error) {
	null := message{value: []byte("null")}
	switch {
	case request.Method == "$hello":
		return message{value: manifest("protocol")}, nil
	case request.Method == "$create":
		instance, number, err := create(ctx, request.Params, request.resolved)
		if err == nil {
			instance.lend(number)
		}
		return null, err
	case request.Method == "$destroy" && target != nil:
		return null, target.destroy()
	case strings.HasPrefix(request.Method, "$") && target == nil:
		return null, ErrUnknownMethod
	}
	return target.call(ctx, request.Method, args, request.resolved)
}

func respond(id json.RawMessage, result message, err error) {
	if id != nil && err == nil {
		send(frame{ID: id, Result: result.value}, result.refs)
	} else if id != nil {
		details := describe(err)
		number, ok := map[string]int{"plugin.unknown-method": -32601, "plugin.encoding": -32602}[details.Code]
		if !ok {
			number = -32000
		}
		send(frame{ID: id, Error: &frameError{number, details.Message, *details}}, nil)
	}
}

func callHost(ctx context.Context, instance uint64, method string, args message) ([]byte, []any, error) {
	mutex.Lock()
	lastNumber += 2
	id := mustMarshal(lastNumber)
	mutex.Unlock()
	waiting := make(chan *frame, 1)
	answers.Store(string(id), waiting)
	params := mustMarshal(map[string]any{"instance": instance, "args": args.value})
	send(frame{ID: id, Method: method, Params: params, Depth: scopeOf(ctx).depth}, args.refs)
	defer context.AfterFunc(ctx, func() { notify("$cancel", map[string]any{"id": json.RawMessage(id)}) })()
	answer := <-waiting
	if answer.Error != nil {
		answer.Error.Data.Message = answer.Error.Message
		return nil, answer.resolved, &answer.Error.Data
	}
	return answer.Result, answer.resolved, nil
}

func releaseHost(id uint64) { notify("$destroy", map[string]any{"instance": id}) }

func sendLog(log map[string]any) { notify("$log", log) }

// Wait returns when done is closed, or with an error when the call is cancelled. In a module, other calls run
// meanwhile, and one of those must close done.
func Wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run starts a goroutine that makes items, at most one batch ahead of the reader.
func (p *producer) run() {
	made, stopped := make(chan entry, batchSize), make(chan struct{})
	p.finish = func() {
		close(stopped)
		go func() {
			for unsent := range made {
				unsent.discard()
			}
		}()
	}
	p.take = func(ctx context.Context, waits bool) (entry, bool) {
		if !waits && len(made) == 0 {
			return entry{}, true
		}
		select {
		case next, more := <-made:
			return next, more
		case <-ctx.Done():
			return entry{err: errCancelled}, false
		}
	}
	go func() {
		defer close(made)
		p.source.entries(func(next entry) bool {
			made <- next
			select {
			case <-stopped:
				return false
			default:
				return true
			}
		})
	}()
}
