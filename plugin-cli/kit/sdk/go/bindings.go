package sdk

import (
	"context"
	"reflect"
)

// Enum marks a struct of which exactly one field is set. Its own struct tag gives serde's tagging.
type Enum struct{}

// Tuple marks a struct that is sent as a list of its fields.
type Tuple struct{}

// Numbers is a list of small numbers. Unlike []byte, it is not sent in base64.
type Numbers []uint8

// Null is the value that holds nothing.
type Null struct{}

// Method is one method of an interface.
type Method struct {
	// Name is its name in a message.
	Name string
	// Func is its method expression, such as Files.Read.
	Func any
	// Args are the names of its arguments in a message.
	Args []string
}

type declaration struct {
	kind, version string
	proxy         func(*Remote) any
	methods       map[string]Method
}

var declarations = map[reflect.Type]*declaration{}

// Declare makes T an interface that can cross to the host. The bindings call it.
func Declare[T any](kind, version string, proxy func(*Remote) T, methods []Method) bool {
	byName := map[string]Method{}
	for _, method := range methods {
		byName[method.Name] = method
	}
	declarations[reflect.TypeFor[T]()] = &declaration{kind, version, func(remote *Remote) any { return proxy(remote) }, byName}
	return true
}

func declarationOf[T any]() *declaration {
	if declared := declarations[reflect.TypeFor[T]()]; declared != nil {
		return declared
	}
	panic(reflect.TypeFor[T]().String() + " is not an interface from the bindings")
}

// Args are arguments by name. Give a pointer to each, so that a handle keeps its interface.
type Args map[string]any

// Call calls a method of one of the host's objects. The bindings call it, and so can a plugin that has a handle
// in a value of type any.
func Call[T any](ctx context.Context, remote *Remote, method string, args Args) (result T, err error) {
	if ctx.Err() != nil {
		return result, errCancelled
	} else if remote.holders.Load() <= 0 {
		return result, &Error{Message: "a handle was used after its call had ended; hold it with sdk.Keep"}
	}
	request, err := pack(ctx, reflect.ValueOf(args))
	if err != nil {
		return result, err
	}
	answer, refs, err := callHost(ctx, remote.id, method, request)
	scopeOf(ctx).adopt(refs)
	var tree any
	if err == nil {
		err = parse(answer, &tree)
	}
	if err == nil {
		err = (&decoder{ctx, refs}).decode(tree, reflect.ValueOf(&result).Elem())
	}
	return result, err
}

// Do is [Call] for a method with no result.
func Do(ctx context.Context, remote *Remote, method string, args Args) error {
	_, err := Call[any](ctx, remote, method, args)
	return err
}
