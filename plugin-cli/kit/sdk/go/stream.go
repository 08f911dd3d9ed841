package sdk

import (
	"context"
	"reflect"
	"sync"
)

// Stream is a sequence of items, for `for item, err := range stream`. An error counts as one item, and the stream
// may go on after it. A stream from the host can be read once.
type Stream[T any] func(yield func(T, error) bool)

// StreamOf makes a stream of these items.
func StreamOf[T any](items ...T) Stream[T] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// An entry is an item with its type erased.
type entry struct {
	value reflect.Value
	err   error
}

type anyStream interface{ entries(yield func(entry) bool) }

func (s Stream[T]) entries(yield func(entry) bool) {
	var panicked error
	func() {
		defer catch(&panicked)
		s(func(item T, err error) bool { return yield(entry{reflect.ValueOf(&item).Elem(), err}) })
	}()
	if panicked != nil {
		yield(entry{err: panicked})
	}
}

type batch[T any] struct {
	Items []T   `wire:"items"`
	Error *any  `wire:"error"`
	Done  *bool `wire:"done"`
}

type streamTarget interface {
	decode(d *decoder, value any) error
}

func (s *Stream[T]) decode(d *decoder, value any) error {
	switch source := d.ref(value).(type) {
	case *Remote:
		*s = read[T](d.ctx, source)
		return nil
	case *object:
		own, ok := source.value.Interface().(Stream[T])
		if *s = own; ok {
			return nil
		}
	}
	var items []T
	err := d.decode(value, reflect.ValueOf(&items).Elem())
	*s = StreamOf(items...)
	return err
}

func read[T any](ctx context.Context, remote *Remote) Stream[T] {
	return func(yield func(T, error) bool) {
		defer remote.leaveScope()
		var none T
		for {
			next, err := Call[batch[T]](ctx, remote, "$next", Args{})
			if err != nil {
				yield(none, err)
				return
			}
			for _, item := range next.Items {
				if !yield(item, nil) {
					return
				}
			}
			if next.Error != nil && !yield(none, parseError(mustMarshal(next.Error))) || next.Done != nil && *next.Done {
				return
			}
		}
	}
}

// A producer runs a stream of ours, from its first `$next`.
type producer struct {
	source anyStream
	start  sync.Once
	// take gives the next entry. If it must not wait and none is ready, that has neither a value nor an error.
	take   func(ctx context.Context, waits bool) (next entry, more bool)
	finish func()
}

func (p *producer) stop() {
	p.start.Do(func() { p.finish = func() {} })
	p.finish()
}

const batchSize = 256

// next answers `$next` with the items that are ready.
func (o *object) next(ctx context.Context) (message, error) {
	o.stream.start.Do(o.stream.run)
	answer := map[string]any{"done": false}
	items := []any{}
	for len(items) < batchSize {
		next, more := o.stream.take(ctx, len(items) == 0)
		if answer["done"] = !more; next.err != nil {
			answer["error"] = rawJSON(mustMarshal(describe(next.err)))
		}
		if next.err != nil || !next.value.IsValid() {
			break
		}
		items = append(items, next.value.Addr().Interface())
	}
	answer["items"] = items
	return pack(ctx, reflect.ValueOf(answer))
}

// discard releases an item that is a handle, if the reader has gone before it was sent.
func (e entry) discard() {
	if e.err == nil && e.value.IsValid() && declarations[e.value.Type()] != nil && !e.value.IsNil() {
		unsent := (&object{value: e.value}).hold(context.Background())
		find(unsent.lend(0), true).destroy()
	}
}
