package sdk

import (
	"context"
	"encoding/json"
	"reflect"
	"sync"
	"sync/atomic"
)

// Remote is one of the host's objects.
type Remote struct {
	id       uint64
	isStream bool
	holders  atomic.Int32
	// inScope is true until its scope has let go of it.
	inScope atomic.Bool
}

type proxy interface{ remote() *Remote }

func (r *Remote) remote() *Remote { return r }

func (r *Remote) release() {
	if r.holders.Add(-1) == 0 {
		releaseHost(r.id)
	}
}

func (r *Remote) leaveScope() {
	if r.inScope.Swap(false) {
		r.release()
	}
}

// Keep holds a handle from the host beyond its call, until release is called.
func Keep(handle any) (release func()) {
	remote, ok := handle.(proxy)
	if !ok {
		return func() {}
	}
	remote.remote().holders.Add(1)
	return sync.OnceFunc(remote.remote().release)
}

// Releaser is an instance or a handle that wants to know when the host has let go of it.
type Releaser interface{ OnRelease() }

// A scope holds the host's objects that one call has got. The call holds the scope, and so does each object that
// the call gives out.
type scope struct {
	cancel  context.CancelFunc
	depth   int
	holders atomic.Int32
	mutex   sync.Mutex
	remotes []*Remote
}

type scopeKey struct{}

func newScope(depth int, refs []any) (context.Context, *scope) {
	ctx, cancel := context.WithCancel(context.Background())
	own := &scope{cancel: cancel, depth: depth}
	own.holders.Add(1)
	own.adopt(refs)
	return context.WithValue(ctx, scopeKey{}, own), own
}

// scopeOf gives the scope of a call's context. Any other context gets one that never ends.
func scopeOf(ctx context.Context) *scope {
	own, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok {
		_, own = newScope(0, nil)
	}
	return own
}

func (s *scope) adopt(refs []any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, ref := range refs {
		if remote, ok := ref.(*Remote); ok {
			s.remotes = append(s.remotes, remote)
		}
	}
}

func (s *scope) release() {
	if s.holders.Add(-1) != 0 {
		return
	}
	s.cancel()
	s.mutex.Lock()
	remotes := s.remotes
	s.remotes = nil
	s.mutex.Unlock()
	for _, remote := range remotes {
		remote.leaveScope()
	}
}

// An object is an instance, a handle or a stream of ours that the host holds.
type object struct {
	value  reflect.Value
	stream *producer
	scope  *scope
}

var (
	mutex      sync.Mutex
	lent       = map[uint64]*object{}
	lastNumber uint64
	// timesLent counts how often the host holds each Releaser.
	timesLent = map[Releaser]int{}
)

func (o *object) releaser() (Releaser, bool) {
	if o.stream != nil || !o.value.Comparable() {
		return nil, false
	}
	releaser, ok := o.value.Interface().(Releaser)
	return releaser, ok
}

func (o *object) hold(ctx context.Context) *object {
	o.scope = scopeOf(ctx)
	o.scope.holders.Add(1)
	return o
}

// lend gives the object this number, or the next even one for 0.
func (o *object) lend(number uint64) uint64 {
	mutex.Lock()
	defer mutex.Unlock()
	if number == 0 {
		lastNumber += 2
		number = lastNumber
	}
	lent[number] = o
	if releaser, ok := o.releaser(); ok {
		timesLent[releaser]++
	}
	return number
}

func find(number uint64, takesBack bool) *object {
	mutex.Lock()
	defer mutex.Unlock()
	found := lent[number]
	if takesBack {
		delete(lent, number)
	}
	return found
}

func (o *object) destroy() (err error) {
	defer catch(&err)
	if o.stream != nil {
		defer o.stream.stop()
	}
	defer o.scope.release()
	if releaser, ok := o.releaser(); ok {
		mutex.Lock()
		left := timesLent[releaser] - 1
		if timesLent[releaser] = left; left == 0 {
			delete(timesLent, releaser)
		}
		mutex.Unlock()
		if left == 0 {
			releaser.OnRelease()
		}
	}
	return nil
}

// call runs one of the object's methods.
func (o *object) call(ctx context.Context, name string, args []byte, refs []any) (result message, err error) {
	defer catch(&err)
	if o == nil {
		return result, misfit("there is no such instance")
	} else if o.stream != nil && name == "$next" {
		return o.next(ctx)
	}
	var method Method
	if o.stream == nil {
		method = declarations[o.value.Type()].methods[name]
	}
	if method.Func == nil {
		return result, Errorf("plugin.unknown-method", "the plugin has no method `%s`", name)
	}
	var byName map[string]any
	if err := parse(args, &byName); err != nil {
		return result, misfit("the arguments are not an object")
	}
	function, inputs := reflect.ValueOf(method.Func), []reflect.Value{o.value, reflect.ValueOf(ctx)}
	for _, arg := range method.Args {
		input := reflect.New(function.Type().In(len(inputs))).Elem()
		if err := (&decoder{ctx, refs}).member(byName, arg, input); err != nil {
			return result, err
		}
		inputs = append(inputs, input)
	}
	outputs := function.Call(inputs)
	if err, failed := outputs[len(outputs)-1].Interface().(error); failed {
		return result, err
	}
	return pack(ctx, outputs[0])
}

// A ref names an object in a message.
type ref struct {
	id               uint64
	isStream, isOurs bool
}

type message struct {
	value json.RawMessage
	refs  []ref
}

// resolve turns the references of a message from the host into a *Remote or an *object each.
func resolve(refs []ref) []any {
	resolved := make([]any, len(refs))
	for at, named := range refs {
		if !named.isOurs {
			remote := &Remote{id: named.id, isStream: named.isStream}
			remote.holders.Store(1)
			remote.inScope.Store(true)
			resolved[at] = remote
		} else if own := find(named.id, false); own != nil {
			resolved[at] = own
		}
	}
	return resolved
}

// pack encodes a value, and lends the host each of our objects in it.
func pack(ctx context.Context, value reflect.Value) (packed message, err error) {
	var found encoder
	tree, err := found.encode(value)
	if err != nil {
		return packed, err
	} else if packed.value, err = json.Marshal(tree); err != nil {
		return packed, misfit("%v", err)
	}
	for _, named := range found.refs {
		switch named := named.(type) {
		case *Remote:
			packed.refs = append(packed.refs, ref{named.id, named.isStream, false})
		case *object:
			packed.refs = append(packed.refs, ref{named.hold(ctx).lend(0), named.stream != nil, true})
		}
	}
	return packed, nil
}
